#include "engine/workflow/settings/staging.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/paths.hpp"
#include "engine/workflow/settings/login_settings.hpp"
#include "engine/workflow/settings/values.hpp"
#include "spec/archive_limits.hpp"

namespace stint::workflow {
namespace {

// "SIM" of "SIM-1". Empty for an entry that may be met without its parent's success.
std::string plain_parent(const Node& jobs, const Node& entry) {
  Diagnostics reported_later;
  for (const char* key : {"STATUS", "MIN_TRIGGER_STATUS"}) {
    if (entry.get(key) != nullptr && upper(entry.text_at(key)) != "COMPLETED") return {};
  }
  for (const char* key : {"FAIL_OK", "OPTIONAL"}) {
    if (read_boolean(entry.get(key), reported_later).value_or(false)) return {};
  }
  if (read_integer(entry.get("FROM_STEP"), {0}, reported_later).value_or(0) > 0) return {};
  if (std::ranges::count(jobs.children, entry.key, &Node::key) > 0) return entry.key;  // One may be called POST-1.
  const auto sign = entry.key.find_last_of("+-");
  if (entry.key.ends_with('?')) return {};
  return sign != std::string::npos && is_digits(entry.key.substr(sign + 1)) ? entry.key.substr(0, sign) : entry.key;
}

void add_dependency(Node& section, const std::string& key, Node options) {
  std::erase_if(options.children, [](const Node& option) { return option.key.starts_with("SPLITS_"); });
  if (section.get("DEPENDENCIES") == nullptr) section.put("DEPENDENCIES", Node::mapping(options.where));
  options.key = key;
  section.find("DEPENDENCIES")->children.push_back(std::move(options));
}

std::vector<Node> entries_of(const Node& section) {
  return section.get("DEPENDENCIES") != nullptr ? section.get("DEPENDENCIES")->children : std::vector<Node>{};
}

Node transfer_of(const Node& item, Diagnostics& diagnostics) {
  auto archive = item.is_mapping() ? item : Node::mapping(item.where);
  for (const char* key : {"FROM", "TO"}) {
    if (!item.is_mapping()) archive.put(key, item);
  }
  const Strings known{"FROM", "TO", "EXCLUDE", "BWLIMIT", "STREAMS"};
  const bool is_sound =
      archive.get("FROM") != nullptr && archive.get("TO") != nullptr &&
      std::ranges::all_of(archive.children, [&](const Node& key) { return std::ranges::count(known, key.key) > 0; });
  if (!is_sound)
    diagnostics.error(
        item.where,
        "an entry of STAGE is a folder, or a mapping with FROM and TO, and perhaps EXCLUDE, BWLIMIT and STREAMS.");
  return is_sound ? archive : Node{};
}

std::vector<Node> stage_sections(const Node& owner, const std::string& way, Diagnostics& diagnostics) {
  std::vector<Node> sections;
  const auto* listed = owner.get("STAGE." + way);
  for (const auto* item : listed != nullptr ? items_of(*listed) : std::vector<const Node*>{}) {
    auto archive = transfer_of(*item, diagnostics);
    if (archive.is_empty()) continue;
    auto& section = sections.emplace_back(Node::mapping(item->where));
    section.key =
        fmt::format("{}_STAGE_{}{}", owner.key, way, sections.size() > 1 ? std::to_string(sections.size()) : "");
    section.key_where = item->where;
    for (const char* key : {"RUNNING", "SYNCHRONIZE", "FREQUENCY", "DELAY"}) {
      if (const auto* value = owner.get(key)) section.put(key, *value);
    }
    // Each job logs in by itself, and sshd turns many at once away.
    const std::map<std::string, std::string> settings{{std::string(kStagesKey), way + " " + owner.key},
                                                      {"PLATFORM", "LOCAL"},
                                                      {"TOTALJOBS", "2"},
                                                      {"RETRIALS", "4"},
                                                      {"DELAY_RETRY_TIME", "+10"}};
    for (const auto& [key, value] : settings) section.put(key, Node::scalar(value, item->where));
    section.put("ARCHIVE", std::move(archive));
  }
  return sections;
}

bool names_its_chunk(const Node& path) {
  const auto text = upper(path.text);
  return std::ranges::any_of(Strings{"%CHUNK%", "%CHUNK:", "%CHUNK_START_DATE%", "%CHUNK_END_DATE%", "%JOBNAME%"},
                             [&](const std::string& name) { return contains(text, name); });
}

// Whether the owner's next job may write the files that are being pulled.
bool may_overwrite(const Node& owner, const Node& pull) {
  if (names_its_chunk(*pull.get("ARCHIVE.FROM"))) return false;
  const auto* outputs = owner.get("SEAL.OUTPUTS");
  if (outputs == nullptr) return true;
  return !std::ranges::all_of(items_of(*outputs), [](const Node* item) {
    const auto* path = item->is_mapping() ? item->get("GLOB") : item;
    return path != nullptr && names_its_chunk(*path);
  });
}

// Whether the section waits, through others of its own chunk, for the one of that name.
bool follows(const Node& jobs, const Node& section, const std::string& name) {
  std::set<std::string> seen;
  for (std::vector<const Node*> next{&section}; !next.empty();) {
    const auto entries = entries_of(*next.back());
    next.pop_back();
    for (const auto& entry : entries) {
      if (plain_parent(jobs, entry) != entry.key || !seen.insert(entry.key).second) continue;
      if (const auto* parent = jobs.get(entry.key)) next.push_back(parent);
    }
  }
  return seen.contains(name);
}

}  // namespace

void add_stage_sections(Node& tree, Diagnostics& diagnostics) {
  auto* jobs = tree.find("JOBS");
  if (jobs == nullptr || !jobs->is_mapping()) return;
  const auto platform_of = [&](const Node& section) {
    return upper(section.get("PLATFORM") != nullptr ? section.text_at("PLATFORM") : tree.text_at("DEFAULT.HPCARCH"));
  };
  std::vector<Node> added;
  for (const auto& owner : jobs->children) {
    for (auto& pull : stage_sections(owner, "OUT", diagnostics)) {
      for (auto& child : jobs->children) {
        const bool purges = child.get("ARCHIVE.PURGE") != nullptr && &child != &owner;
        const bool waits =
            platform_of(child) != platform_of(owner) || purges || (&child == &owner && may_overwrite(owner, pull));
        for (auto& entry : waits ? entries_of(child) : std::vector<Node>{}) {
          // A pull takes all splits of its chunk, so a split cannot wait for it.
          if (plain_parent(*jobs, entry) == owner.key && (&child != &owner || entry.key != owner.key))
            add_dependency(child, pull.key + entry.key.substr(owner.key.size()), entry);
        }
        if (purges && follows(*jobs, child, owner.key) && child.find("DEPENDENCIES." + pull.key) == nullptr)
          add_dependency(child, pull.key, Node::scalar("", pull.where));
      }
      add_dependency(pull, owner.key, Node::scalar("", pull.where));
      added.push_back(std::move(pull));
    }
  }
  for (auto& owner : jobs->children) {
    const auto entries = owner.get("STAGE.IN") != nullptr ? entries_of(owner) : std::vector<Node>{};
    for (auto& push : stage_sections(owner, "IN", diagnostics)) {
      for (const auto& entry : entries) {
        if (const auto parent = plain_parent(*jobs, entry);
            !parent.empty() && parent != owner.key && !parent.starts_with(owner.key + "_STAGE_OUT"))
          add_dependency(push, entry.key, entry);
      }
      add_dependency(owner, push.key, Node::scalar("", push.where));
      added.push_back(std::move(push));
    }
  }
  for (auto& section : added) {
    if (jobs->find(section.key) == nullptr) {
      jobs->children.push_back(std::move(section));
    } else {
      diagnostics.error(section.where, "this transfer is called {}, and so is a section. Rename that one.",
                        section.key);
    }
  }
}

Archive read_stage(Scope& scope, const Node& keys) {
  const auto& workflow = scope.workflow;
  const auto what = words(scope.section.keys->text_at(kStagesKey));
  const auto owner = std::ranges::find(workflow.sections, what.back(), &Section::name);
  if (owner == workflow.sections.end() || keys.get("FROM") == nullptr || keys.get("TO") == nullptr) {
    scope.diagnostics.error(keys.where, "{} is stint's own key. Use STAGE.", kStagesKey);
    return {};
  }
  auto place = scope.place;
  place.section = static_cast<decltype(place.section)>(owner - workflow.sections.begin());
  Scope far(workflow, place, scope.diagnostics);
  const auto login = read_login(far);
  const auto there = read_job_files(far).work_dir;
  const auto here =
      (scope.root_dir(nullptr) / path_below(there, far.root_dir(far.platform_keys())).value_or(".")).lexically_normal();
  const auto path = [&](const char* key, bool is_there) {
    const auto folder =
        (((is_there ? there : here) / read_text(far.filled(keys.get(key)), scope.diagnostics).value_or(""))
             .lexically_normal() /
         "")
            .parent_path();
    if (!is_there || login.hosts.empty()) return folder.string();
    return fmt::format("{}{}{}:{}", login.user, login.user.empty() ? "" : "@", login.hosts[0], folder.string());
  };
  const bool is_pull = what.front() == "OUT";
  Archive archive{
      .from = path("FROM", is_pull),
      .to = path("TO", !is_pull),
      .bandwidth = read_bandwidth(scope),
      .exclude = read_texts(scope, "ARCHIVE.EXCLUDE"),
      .streams = read_integer(scope.own("ARCHIVE.STREAMS"), {1, kMostStreams}, scope.diagnostics).value_or(0),
      .ssh_config = login.ssh_config,
      .only_master = login.uses_master,
      .staged = place.section,
      .is_pull = is_pull};
  // The source may be the target of another transfer.
  archive.exclude.insert(archive.exclude.end(), {"/SHA256SUMS", "/.stint"});
  if (is_pull && seals_files(scope.workflow, *owner->keys)) archive.sealed = {place.section};
  if (archive.from == archive.to)
    scope.diagnostics.error(
        keys.where,
        "{} runs on this machine, so this folder would be copied onto itself. Give it a FROM and a TO, or remove it.",
        owner->name);
  return archive;
}

}  // namespace stint::workflow
