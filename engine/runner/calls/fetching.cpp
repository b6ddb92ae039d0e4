#include "engine/runner/calls/fetching.hpp"

#include <map>
#include <set>

#include "base/json.hpp"
#include "engine/journal/codec.hpp"
#include "transfer/restore.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

constexpr int kFetchFormat = 1;

bool starts_with_file(const host::Path& path, const journal::FileRecord& file) {
  const auto stamp = host::stamp_of(path);
  return stamp && stamp->size >= file.size && transfer::sha256_of_start(path, file.size) == file.sha256;
}

bool may_grow(const journal::FileRecord& file) { return !file.is_restart || file.is_state || file.is_auto; }

// A file that was only moved has kept its time.
bool is_copy_of(const host::Path& path, const journal::FileRecord& file) {
  const auto stamp = host::stamp_of(path);
  return stamp && stamp->size == file.size &&
         ((stamp->modified_ns == file.modified_ns && stamp->inode == file.inode) || starts_with_file(path, file));
}

class Fetcher {
 public:
  Supply plan(const Need& need) {
    const auto& file = need.file;
    const bool is_there = host::stamp_of(file.path) || planned_.contains(file.path);
    if (need.kind == Need::Kind::any) return is_there ? Supply::at_hand : Supply::gone;
    if (need.kind == Need::Kind::optional && is_there) return Supply::at_hand;
    if (need.kind == Need::Kind::if_grown && !starts_with_file(file.path, file)) return Supply::at_hand;
    if (!need.is_displaced && host::stamp_of(file.path)) {
      const bool is_sound = is_copy_of(file.path, file) || (!file.is_restart && starts_with_file(file.path, file));
      return is_sound || (need.has_rollback && is_copy_of(need.kept_copy, file)) ? Supply::at_hand : Supply::changed;
    }
    if (!need.kept_copy.empty() && is_copy_of(need.kept_copy, file)) return Supply::at_hand;
    const auto to = need.is_displaced ? need.kept_copy : file.path;
    if (planned_.contains(to)) return Supply::at_hand;
    const auto copy =
        std::ranges::find_if(need.copies, [&](const std::string& path) { return is_copy_of(path, file); });
    if (copy != need.copies.end() || (may_grow(file) && starts_with_file(file.path, file))) {
      copies_.push_back({copy != need.copies.end() ? *copy : file.path, to, file.size});
    } else if (need.archived) {
      add_restore(need, to);
    } else {
      return need.kind == Need::Kind::optional ? Supply::at_hand : Supply::gone;
    }
    planned_.insert(to);
    return Supply::brought;
  }

  void bring() const {
    for (const auto& [where, request] : restores_) transfer::restore(request);
    for (const auto& [from, to] : renames_) {
      host::remove_file(to);
      host::move_aside(from, to);
    }
    for (const auto& copy : copies_) {
      const auto draft = copy.to.parent_path() / (".stint-" + copy.to.filename().string().substr(0, 200));
      host::copy_whole(copy.from, draft);
      std::filesystem::resize_file(draft, static_cast<std::uintmax_t>(copy.bytes));
      std::filesystem::rename(draft, copy.to);
    }
  }

 private:
  struct Copy {
    host::Path from;
    host::Path to;
    std::int64_t bytes;  // Of a file that has grown, only its start is wanted.
  };

  // The archive may have it under a consumer's name, and in several versions.
  void add_restore(const Need& need, const std::string& to) {
    const auto& [archive, ssh_config, name, via] = *need.archived;
    const bool keeps_name = to.ends_with("/" + name);
    const auto into = keeps_name ? to.substr(0, to.size() - name.size())
                                 : (host::Path(need.kept_copy).parent_path() / "fetched").string();
    auto& request = restores_
                        .try_emplace({archive, into},
                                     transfer::RestoreRequest{
                                         .archive = archive, .into = into, .ssh_config = ssh_config, .via = via})
                        .first->second;
    request.exact[name] = need.file.sha256;
    if (!keeps_name) renames_.emplace_back(host::Path(into) / name, to);
  }

  std::set<std::string> planned_;
  std::vector<Copy> copies_;
  std::map<std::pair<std::string, std::string>, transfer::RestoreRequest> restores_;
  std::vector<std::pair<host::Path, host::Path>> renames_;
};

}  // namespace

std::string fetch_request_text(const std::vector<Need>& needs, bool is_dry_run) {
  auto list = Json::array();
  for (const auto& need : needs) {
    list.push_back({{"file", journal::encode(need.file)},
                    {"kind", need.kind},
                    {"kept_copy", need.kept_copy},
                    {"is_displaced", need.is_displaced},
                    {"has_rollback", need.has_rollback},
                    {"copies", need.copies}});
    if (const auto& copy = need.archived)
      list.back()["archived"] = Strings{copy->archive, copy->ssh_config, copy->name, journal::encode(copy->via)};
  }
  return dump_document({{"needs", std::move(list)}, {"is_dry_run", is_dry_run}}, kFetchFormat);
}

std::string fetch_call(const std::string& text) {
  const auto request = load_document(text, kFetchFormat, "the request");
  Fetcher fetcher;
  std::vector<Supply> supplies;
  for (const auto& json : request.at("needs")) {
    Need need{journal::decode<journal::FileRecord>(json.at("file").get<std::string>(), "the request"),
              json.at("kind"),
              json.at("kept_copy"),
              json.at("is_displaced"),
              json.at("has_rollback"),
              json.at("copies")};
    if (const auto copy = json.value("archived", Strings{}); !copy.empty())
      need.archived = {copy[0], copy[1], copy[2], journal::decode<Via>(copy[3], "the request")};
    supplies.push_back(fetcher.plan(need));
  }
  if (!request.at("is_dry_run") && std::ranges::all_of(supplies, [](Supply each) { return each <= Supply::brought; }))
    fetcher.bring();
  return dump_document({{"supplies", supplies}}, kFetchFormat);
}

std::vector<Supply> supplies_of(const std::string& text) {
  return load_document(text, kFetchFormat, "the runner's report").at("supplies");
}

}  // namespace stint::runner
