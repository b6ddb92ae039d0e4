#include "engine/cli/reading.hpp"

#include <algorithm>

#include "engine/campaign/archive_order.hpp"
#include "engine/campaign/overlaps.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/cli/git.hpp"
#include "engine/workflow/loader.hpp"

namespace stint::cli {

using workflow::Severity;

namespace {

std::optional<workflow::Source> begun_in(const std::filesystem::path& run_dir) {
  if (!is_run_directory(run_dir)) return std::nullopt;
  try {
    auto frozen = frozen_source({run_dir});
    const bool differs = frozen.keeps_old_values || !frozen.experiment_dir.empty();
    return differs && has_begun({run_dir}) ? std::optional(std::move(frozen)) : std::nullopt;
  } catch (const std::exception&) {  // A command that needs that campaign reports its damage.
    return std::nullopt;
  }
}

// Sections that FOR has made, or that share a template, get warnings that differ only in names and numbers.
Strings gist_of(const std::string& message) {
  auto gist = words(message, " ,.");
  std::erase_if(gist, [](const std::string& word) {
    return word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
  });
  return gist;
}

// `line` has the warnings of one line of a file.
std::string as_one_warning(std::span<const workflow::Diagnostic> line) {
  std::map<std::pair<int, Strings>, int> counts;
  for (const auto& found : line) ++counts[{found.where.column, gist_of(found.message)}];
  Strings texts;
  for (const auto& found : line) {
    const int count = std::exchange(counts[{found.where.column, gist_of(found.message)}], 0);
    if (count > 0)
      texts.push_back(count == 1 ? found.message : fmt::format("{} ({} more like it.)", found.message, count - 1));
  }
  return join(texts, " Also: ");
}

}  // namespace

void WorkflowArguments::add_to(Command& command, const char* run_dir_help) {
  command
      .argument("WORKFLOW", workflow,
                "A YAML or JSON file, a folder of YAML files, an Autosubmit experiment, or a run directory")
      .option("--set", "KEY.PATH=VALUE", sets, "Override one key; may be repeated")
      .option("--run-dir", "RUN", run_dir, run_dir_help);
}

workflow::Source Reading::source() {
  const bool is_frozen = is_run_directory(arguments_.workflow);
  if (is_frozen && !arguments_.sets.empty()) {
    throw UserError("{} holds a frozen workflow, which --set cannot change. Give the same --set to `stint reload`.",
                    arguments_.workflow);
  }
  if (!is_frozen) return load_files();
  auto frozen = attempt([&] { return frozen_source({arguments_.workflow}); });
  is_lenient_ = frozen.tree.get("CONFIG.AUTOSUBMIT_VERSION") != nullptr;
  return frozen;
}

workflow::Source Reading::load_files(Strings variables) {
  std::ranges::move(host::environment(), std::back_inserter(variables));
  const workflow::LoadRequest request{.workflow = arguments_.workflow,
                                      .run_dir = arguments_.run_dir,
                                      .sets = arguments_.sets,
                                      .environment = std::move(variables),
                                      .clone =
                                          [this](const workflow::Project& project) {
                                            return clone_project(project,
                                                                 clone_.emplace().path() / project.destination);
                                          },
                                      .commit_of = commit_of,
                                      .begun_in = begun_in,
                                      .takes_experiment_over = arguments_.takes_experiment_over,
                                      .needs_templates = purpose_ != Purpose::shape};
  auto loaded = attempt([&] { return load(request, diagnostics); });
  is_lenient_ = loaded.tree.get("CONFIG.AUTOSUBMIT_VERSION") != nullptr;
  return loaded;
}

std::unique_ptr<Campaign> Reading::campaign(workflow::Source source) {
  auto campaign = attempt([&] { return std::make_unique<Campaign>(std::move(source), diagnostics); });
  if (diagnostics.has_errors()) return campaign;
  // These checks are not in Campaign's constructor, since a campaign that is under way must open even if they fail.
  campaign->overlaps().check(diagnostics);
  check_purges(*campaign, diagnostics);
  return campaign;
}

void Reading::show_problems() {
  constexpr std::size_t kMostShown = 200;
  const auto is_error = [&](const workflow::Diagnostic& found) {
    if (found.severity == Severity::waits) return purpose_ == Purpose::check;
    if (found.severity == Severity::ambiguous) return !is_run_directory(arguments_.workflow);
    if (found.severity == Severity::doubtful) return !is_lenient_ && purpose_ != Purpose::shape;
    return found.severity == Severity::error || (found.severity == Severity::unrunnable && purpose_ == Purpose::run);
  };
  std::vector problems(
      diagnostics.all().begin() + static_cast<std::ptrdiff_t>(std::exchange(shown_, diagnostics.all().size())),
      diagnostics.all().end());
  // Errors go last, where the eye is.
  std::ranges::stable_sort(problems, {}, [&](const workflow::Diagnostic& found) {
    return std::tuple(is_error(found), found.where.file ? std::string_view(*found.where.file) : "", found.where.line,
                      found.where.column);
  });
  Strings lines;
  for (auto first = problems.begin(); first != problems.end();) {
    const auto end = std::find_if(first + 1, problems.end(), [&](const workflow::Diagnostic& other) {
      return is_error(other) || workflow::to_string({other.where.file, other.where.line}) !=
                                    workflow::to_string({first->where.file, first->where.line});
    });
    lines.push_back(fmt::format("{}: {}: {}", to_string(first->where), is_error(*first) ? "error" : "warning",
                                as_one_warning({first, end})));
    first = end;
  }
  if (lines.size() > kMostShown)
    fmt::print(stderr, "stint: the first {} problems are left out.\n", lines.size() - kMostShown);
  for (const auto& line : std::span(lines).last(std::min(lines.size(), kMostShown))) fmt::print(stderr, "{}\n", line);
  if (std::ranges::any_of(problems, is_error)) throw Rejected();
}

}  // namespace stint::cli
