#include "engine/workflow/templates/script.hpp"

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

// The functions call the runner, whose path and job the environment holds. Each preamble is short, so that the line
// numbers in a log stay close to the template's.
constexpr std::string_view kBashFunctions =
    R"(as_checkpoint() { "$STINT_RUNNER" step; }; stint_checkpoint() { "$STINT_RUNNER" checkpoint "$@"; }; )"
    R"(stint_declare() { "$STINT_RUNNER" declare "$@"; }; stint_finished() { "$STINT_RUNNER" finished; }; )"
    R"(stint_continue() { "$STINT_RUNNER" continue; exit; })";

constexpr std::string_view kPythonFunctions =
    R"(def _stint(*words): import os, subprocess; subprocess.check_call((os.environ["STINT_RUNNER"],) + words)
def as_checkpoint(): _stint("step")
def stint_checkpoint(*files): _stint("checkpoint", *map(str, files))
def stint_declare(*files): _stint("declare", *map(str, files))
def stint_finished(): _stint("finished")
def stint_continue(): _stint("continue"); raise SystemExit
)";

constexpr std::string_view kRFunctions =
    R"(.stint <- function(...) stopifnot(system2(Sys.getenv("STINT_RUNNER"), shQuote(c(...))) == 0)
as_checkpoint <- function() .stint("step")
stint_checkpoint <- function(...) .stint("checkpoint", ...)
stint_declare <- function(...) .stint("declare", ...)
stint_finished <- function() .stint("finished")
stint_continue <- function() { .stint("continue"); quit("no") }
)";

std::string own_interpreter(Scope& scope) {
  const auto& found = scope.main_template();
  if (!found || !found->text.starts_with("#!") || scope.workflow.is_autosubmit || scope.own("TYPE") != nullptr)
    return {};
  return std::string(trim(found->text.substr(2, found->text.find('\n') - 2)));
}

std::string interpreter_of(Scope& scope, Language language) {
  if (const auto named = read_text(scope.setting("EXECUTABLE"), scope.diagnostics); named && !contains(*named, "\n")) {
    if (named->starts_with('/')) return *named;
    return (contains(*named, " ") ? "/usr/bin/env -S " : "/usr/bin/env ") + *named;
  }
  // /bin/sh is bash on most clusters, and scripts written there rely on it.
  if (auto own = own_interpreter(scope); !own.empty() && (language != Language::bash || contains(own, "bash")))
    return own;
  switch (language) {
    case Language::python: return "/usr/bin/env python3";
    case Language::python2: return "/usr/bin/env python2";
    case Language::r: return "/usr/bin/env Rscript";
    default: return "/bin/bash";
  }
}

std::string filled_body(Scope& scope, Template from) {
  if (from.text.starts_with("#!")) {
    from.text.remove_prefix(std::min(from.text.find('\n'), from.text.size() - 1) + 1);
    ++from.start.line;
  }
  auto text = scope.fill(from);
  return text.empty() || text.ends_with('\n') ? text : text + '\n';
}

std::string extension(Scope& scope, std::string_view key) {
  const auto* named = scope.own(key);
  const auto found = named != nullptr ? scope.file(named->text, named->where) : std::nullopt;
  return found ? filled_body(scope, *found) : "";
}

std::string with_preamble(std::string body, Language language, bool is_autosubmit) {
  if (language == Language::other) return body;
  if (language == Language::r) return std::string(kRFunctions) + body;
  if (language != Language::bash) {
    // Python wants its __future__ imports first.
    const auto future = ("\n" + body).rfind("\nfrom __future__ ");
    return body.insert(future == std::string::npos ? 0 : body.find('\n', future) + 1, kPythonFunctions);
  }
  constexpr std::string_view kExplain =
      R"(trap '[[ $- != *e* ]] || echo "stint: set -e ends the script at: $BASH_COMMAND" >&2' ERR; set -e)";
  // A login shell's `exit` runs ~/.bash_logout, which was not written for `set -e`.
  constexpr std::string_view kLogOut =
      R"sh(if shopt -q login_shell; then exit() { set -- "${1-$?}"; set +e; builtin exit "$1"; }; fi)sh";
  // The empty trap keeps the warning before the wall from ending the shell. Autosubmit's templates may end in a test
  // that is false, so there the last command's status does not count.
  return fmt::format("{}; {}; trap : USR1; {} -o pipefail\n{}{}", kBashFunctions, kLogOut,
                     is_autosubmit ? "set -xuve" : kExplain, body, is_autosubmit ? "\ntrue\n" : "");
}

}  // namespace

Language language_of(Scope& scope) {
  constexpr std::string_view kTypes[] = {"bash", "python", "python3", "python2", "r"};
  constexpr Language kLanguages[] = {Language::bash, Language::python, Language::python, Language::python2,
                                     Language::r};
  const auto own = own_interpreter(scope);
  if (own.empty()) return kLanguages[read_choice(scope.own("TYPE"), kTypes, scope.diagnostics).value_or(0)];
  for (const auto& word : words(own)) {
    const auto program = std::filesystem::path(word).filename().string();
    if (program == "bash" || program == "sh") return Language::bash;
    if (program.starts_with("python")) return Language::python;
    if (program == "Rscript") return Language::r;
  }
  return Language::other;
}

Script read_script(Scope& scope) {
  const auto language = language_of(scope);
  const auto& keys = *scope.section.keys;
  Script script{.interpreter = interpreter_of(scope, language)};
  if (const auto& main = scope.main_template()) {
    auto body = extension(scope, "EXTENDED_HEADER_PATH");
    body += filled_body(scope, *main);
    body += extension(scope, "EXTENDED_TAILER_PATH");
    script.body = with_preamble(std::move(body), language, scope.workflow.is_autosubmit);
  } else if (scope.own("FILE") == nullptr && keys.get("SCRIPT") == nullptr && keys.get("ARCHIVE") == nullptr) {
    scope.diagnostics.error(keys.key_where, "{} has nothing to run. Give it a FILE, a SCRIPT or an ARCHIVE.", keys.key);
  }
  const auto names = scope.file_names();
  for (std::size_t i = 1; i < names.size(); ++i) {
    const auto* listed = keys.get("ADDITIONAL_FILES") != nullptr ? keys.get("ADDITIONAL_FILES") : keys.get("FILE");
    if (const auto found = scope.file(names[i], listed->where)) {
      const auto stem = std::filesystem::path(names[i]).stem().string();
      script.additional_files.push_back({stem + "_" + scope.workflow.job_name(scope.place), scope.fill(*found)});
    }
  }
  return script;
}

}  // namespace stint::workflow
