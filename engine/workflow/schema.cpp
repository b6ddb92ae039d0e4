#include "base/json.hpp"
#include "base/text.hpp"
#include "engine/workflow/syntax/keys.hpp"

namespace stint::workflow {
namespace {

Json describe(const Key& key) {
  Json schema{{"description", (key.is_acted_on ? "" : "Has no effect in stint. ") + std::string(key.meaning)}};
  if (key.choices.empty()) return schema;
  auto choices = Json::array({nullptr});
  Strings patterns{".*%.*"};  // A placeholder may stand for any value.
  for (const auto& choice : words(key.choices)) {
    choices.push_back(choice == "true" || choice == "false" ? Json(choice == "true") : Json(choice));
    patterns.emplace_back();
    for (const char c : choice) patterns.back() += "[" + std::string(1, c) + upper({&c, 1}) + "]";
  }
  // The list is what editors offer; the pattern lets any letter case pass.
  schema["anyOf"] = {{{"enum", choices}}, {{"type", "string"}, {"pattern", "^(" + join(patterns, "|") + ")?$"}}};
  return schema;
}

}  // namespace

std::string json_schema() {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "stint workflow"}, {"type", "object"}};
  for (const auto& group : key_groups()) {
    auto* node = &schema;
    for (const auto& step : words(group.path, ".")) {
      node = step == "*" ? &(*node)["additionalProperties"] : &(*node)["properties"][step];
      // These may be a word too, and WRAPPERS holds defaults beside its wrappers.
      if (step != "SEAL" && step != "PLACEMENT" && step != "STRIPE" && group.path != "WRAPPERS.*")
        (*node)["type"] = {"object", "null"};
    }
    for (const auto& key : group.keys) (*node)["properties"][std::string(key.name)].update(describe(key));
  }
  return dump_output(schema);
}

}  // namespace stint::workflow
