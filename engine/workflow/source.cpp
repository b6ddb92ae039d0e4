#include "engine/workflow/source.hpp"

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/paths.hpp"
#include "engine/workflow/syntax/encoding.hpp"

namespace stint::workflow {
namespace {

constexpr int kFormat = 2;

// Nodes as arrays: [key, kind, style, text, value's place, key's place, children, perhaps the text as written]. A place
// is [file, line, column].
class NodeCodec {
 public:
  Json encode(const Node& node) {
    auto children = Json::array();
    for (const auto& child : node.children) children.push_back(encode(child));
    auto json = Json::array({node.key, index_of(node.kind), index_of(node.style), node.text, encode(node.where),
                             encode(node.key_where), std::move(children)});
    if (!node.written.empty()) json.push_back(node.written);
    return json;
  }

  [[nodiscard]] Node decode(const Json& json) const {
    Node node{.kind = json.at(1), .style = json.at(2), .key = json.at(0), .text = json.at(3)};
    node.where = decode_origin(json.at(4));
    node.key_where = decode_origin(json.at(5));
    if (json.size() > 7) node.written = json.at(7);
    for (const auto& child : json.at(6)) node.children.push_back(decode(child));
    return node;
  }

  std::vector<std::shared_ptr<const std::string>> files{nullptr};

 private:
  Json encode(const Origin& origin) {
    const auto [entry, is_new] = numbers_.emplace(origin.file.get(), files.size());
    if (is_new) files.push_back(origin.file);
    return Json::array({entry->second, origin.line, origin.column});
  }

  [[nodiscard]] Origin decode_origin(const Json& json) const { return {files.at(json.at(0)), json.at(1), json.at(2)}; }

  std::map<const std::string*, std::size_t> numbers_{{nullptr, 0}};
};

void compare(const Node* before, const Node* after, const std::string& path, std::vector<Change>& changes) {
  const auto has_keys = [](const Node* node) { return node == nullptr || (node->is_mapping() && !node->is_empty()); };
  if (!has_keys(before) || !has_keys(after)) {
    const auto text = [](const Node* node) {
      return node == nullptr ? std::nullopt : std::optional(node->is_scalar() ? node->text : template_text(*node));
    };
    if (text(before) != text(after)) changes.push_back({path, text(before), text(after)});
    return;
  }
  std::map<std::string, std::pair<const Node*, const Node*>> pairs;
  for (const auto& child : before != nullptr ? std::span(before->children) : std::span<const Node>())
    pairs[child.key].first = &child;
  for (const auto& child : after != nullptr ? std::span(after->children) : std::span<const Node>())
    pairs[child.key].second = &child;
  for (const auto& [key, pair] : pairs)
    compare(pair.first, pair.second, path.empty() ? key : fmt::format("{}.{}", path, key), changes);
}

Json plain(const Node& node) {
  if (node.is_scalar()) return node.text;
  auto json = node.is_list() ? Json::array() : Json::object();
  for (const auto& child : node.children) (node.is_list() ? json[json.size()] : json[child.key]) = plain(child);
  return json;
}

}  // namespace

std::filesystem::path Source::locate(const std::string& name) const {
  const auto inside = project.type == Project::Type::none ? std::nullopt : path_below(name, project_dir);
  return file_base / inside.value_or(name);
}

const TextFile* Source::file(const std::string& name) const {
  if (const auto found = files.find(name); found != files.end()) return &found->second;
  auto text = read_text_file(locate(name));
  if (!text) return nullptr;
  return &(files[name] = {shown_path(locate(name)), std::move(*text)});
}

std::string Setting::sentence() const {
  return fmt::format("{}={}, by {}, {}{}{}", key, value, by, iso_time(time), why.empty() ? "" : ": ", why);
}

std::string freeze(const Source& source) {
  NodeCodec codec;
  Json document{
      {"tree", codec.encode(source.tree)},
      {"workflow", source.workflow.string()},
      {"run_dir", source.run_dir.string()},
      {"project_dir", source.project_dir.string()},
      {"file_base", (source.project.type == Project::Type::none ? source.file_base : source.project_dir).string()},
      {"commit", source.commit},
      {"sets", source.sets},
      {"environment", source.environment},
      {"revision", source.revision},
      {"experiment_dir", source.experiment_dir.string()},
      {"keeps_old_values", source.keeps_old_values},
      {"origins", Json::array()},
      {"files", Json::array()}};
  if (source.trial != Trial::none) document["trial"] = source.trial;
  for (const auto& [jobs, key, value, by, why, time] : source.settings)
    document["settings"].push_back(
        {{"jobs", jobs}, {"key", key}, {"value", value}, {"by", by}, {"why", why}, {"time", time}});
  for (const auto& file : std::span(codec.files).subspan(1)) document["origins"].push_back(*file);
  for (const auto& [name, file] : source.files) {
    document["files"].push_back({{"name", name}, {"shown_as", file.shown_as}, {"text", file.text}});
  }
  return dump_document(std::move(document), kFormat);
}

Source thaw(std::string_view frozen, const std::filesystem::path& file) {
  const auto document = load_document(frozen, kFormat, file.string());
  const auto text = [&](const char* key) { return document.at(key).get<std::string>(); };
  NodeCodec codec;
  for (const auto& name : document.at("origins")) codec.files.push_back(origin_in(name).file);
  Source source{.tree = codec.decode(document.at("tree")),
                .workflow = text("workflow"),
                .run_dir = text("run_dir"),
                .experiment_dir = document.value("experiment_dir", ""),
                .project_dir = text("project_dir"),
                .file_base = text("file_base"),
                .commit = text("commit"),
                .keeps_old_values = document.value("keeps_old_values", true),
                .sets = document.value("sets", Strings{}),
                .environment = document.value("environment", Strings{}),
                .revision = document.value("revision", 0),
                .trial = document.value("trial", Trial::none)};
  for (const auto& each : document.value("settings", Json::array()))
    source.settings.push_back(
        {each.at("jobs"), each.at("key"), each.at("value"), each.at("by"), each.at("why"), each.at("time")});
  Diagnostics already_shown;
  source.project = read_project(source.tree, already_shown);
  for (const auto& entry : document.at("files"))
    source.files[entry.at("name")] = {entry.at("shown_as"), entry.at("text")};
  return source;
}

std::vector<Change> changes_between(const Source& frozen, const Source& current) {
  std::vector<Change> changes;
  compare(&frozen.tree, &current.tree, "", changes);
  for (const auto& [name, file] : frozen.files) {
    const auto* now = current.file(name);
    if (now == nullptr || now->text != file.text)
      changes.push_back({name, file.text, now != nullptr ? std::optional(now->text) : std::nullopt, true});
  }
  return changes;
}

std::string tree_as_json(const Node& tree) { return dump_output(plain(tree)); }

}  // namespace stint::workflow
