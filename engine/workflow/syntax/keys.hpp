#pragma once

#include <span>
#include <string>
#include <string_view>

// Every key of the language, for the near misses of `check` and for `schema`.
namespace stint::workflow {

struct Key {
  std::string_view name;
  std::string_view meaning;
  std::string_view choices;  // Blank-separated, where only some words are right.
  bool is_acted_on = true;   // If not, `meaning` says what happens instead.
};

struct KeyGroup {
  std::string_view path;  // "JOBS.*.SEAL", where * is any key.
  std::span<const Key> keys;
  bool is_closed = false;  // Users cannot add keys of their own.
};

std::span<const KeyGroup> key_groups();
bool is_job_or_platform_key(std::string_view name);

// A JSON Schema for editors.
std::string json_schema();

}  // namespace stint::workflow
