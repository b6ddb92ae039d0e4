#include "engine/remote/start_script.hpp"

#include "transfer/sha256.hpp"

namespace stint::remote {
namespace {

// It is a function, so sh has read all of it before it runs any, and the rest of the input is ours.
// On NFS a running program dies if its file loses its last name, hence the link.
constexpr std::string_view kScript = R"sh(main() {{
  runner={runner} root={root} given={given} want={hash} failed={failed}
  fail() {{ printf %s "$failed" | sed "s/STEP/$1/"; exit 1; }}
  printf %s {begins}
  umask o-w
  mkdir -p "${{runner%/*}}" 2>&1 || fail folder
  chmod o-rwx "$root" 2>/dev/null
  if [ -d "$given" ]; then given=$given/stint-runner; fi
  if [ -n "$given" ]; then want=$( (sha256sum <"$given") 2>&1) || {{ echo "$want"; fail given; }}; fi
  if [ "$( (sha256sum <"$runner") 2>/dev/null)" != "$want" ]; then
    new=$runner.new.$$
    trap 'rm -f "$new"' EXIT
    if [ -n "$given" ]; then cat "$given" >"$new"; else printf %s {wants}; head -c {size} >"$new"; fi 2>&1
    [ "$(sha256sum <"$new")" = "$want" ] && chmod +x "$new" 2>&1 || fail copy
    "$new" check 2>&1 || fail run
    sync "$new"
    ln "$runner" "$runner.$$" 2>/dev/null
    mv -f "$new" "$runner"
  fi
  "$runner" check 2>&1 || fail run
  command -v sbatch >/dev/null || exec bash -lc 'exec "$0" serve "$1"' "$runner" "$root"
  exec "$runner" serve "$root"
}}; main
)sh";

}  // namespace

std::string start_script(const LinkOptions& options) {
  const auto& given = options.login.runner_path;
  const auto runner = given.empty() ? host::read_file(options.runner) : "";
  if (!runner) throw UserError("{} is missing. `stint run` puts it back.", options.runner.string());
  const auto message = [](const char* key, const Json& value) { return shell_quote(host::frame({{key, value}})); };
  return fmt::format(kScript, fmt::arg("runner", shell_quote(options.far_runner.string())),
                     fmt::arg("root", shell_quote(options.far_root.string())), fmt::arg("given", shell_quote(given)),
                     fmt::arg("hash", shell_quote(transfer::sha256_of_text(*runner) + "  -")),
                     fmt::arg("size", runner->size()), fmt::arg("failed", message("failed", "STEP")),
                     fmt::arg("begins", message("begins", true)), fmt::arg("wants", message("wants_runner", true)));
}

std::string start_failure(const LinkOptions& options, const std::string& step, const std::string& output) {
  const auto said = printable(join(words(output), " "));
  if (step == "folder")
    return fmt::format("stint cannot make its folder there ({}). Correct the platform's SCRATCH_DIR, PROJECT or USER.",
                       said);
  if (step == "given") return fmt::format("STINT_PATH names no stint-runner there ({}).", said);
  if (step == "copy")
    return fmt::format("the copy of stint-runner in {} does not have its hash ({}). Check the quota.",
                       options.far_root.string(), said);
  return fmt::format(
      "stint-runner cannot run there ({}). Build this version of stint on that machine, and name its folder in the "
      "platform's STINT_PATH.",
      said);
}

}  // namespace stint::remote
