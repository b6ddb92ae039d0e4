// The commands that read a workflow and run nothing.
#include <algorithm>

#include "base/names.hpp"
#include "engine/campaign/cost.hpp"
#include "engine/campaign/preflight.hpp"
#include "engine/cli/job_notes.hpp"
#include "engine/cli/reading.hpp"
#include "engine/ops/machines.hpp"
#include "engine/report/graph_formats.hpp"
#include "engine/report/selection.hpp"
#include "engine/report/status.hpp"
#include "engine/workflow/check.hpp"
#include "engine/workflow/syntax/keys.hpp"
#include "engine/workflow/templates/script.hpp"

namespace stint::cli {
namespace {

struct ReadingArguments : WorkflowArguments {
  std::string name;
  std::string format = "text";
  bool as_json = false;
  bool ask_slurm = false;
};

void print_values(const workflow::Node& node, const std::string& path) {
  if (node.is_mapping() && !node.is_empty()) {
    for (const auto& child : node.children) print_values(child, path.empty() ? child.key : path + "." + child.key);
    return;
  }
  const auto text = node.is_scalar() ? node.text : template_text(node);
  if (!contains(text, "\n")) return fmt::print("{}: {}  # {}\n", path, text, to_string(node.where));
  fmt::print("{}: |  # {}\n  {}\n", path, to_string(node.where), replace_all(trim(text, "\n"), "\n", "\n  "));
}

std::string yet_to_come(const std::string& file) {
  return printable(file) + " does not exist yet, so an earlier job must make it";
}

int check(const ReadingArguments& arguments) {
  Reading reading(arguments, Reading::Purpose::check);
  const auto campaign = reading.campaign(reading.source());
  if (reading.diagnostics.has_errors()) reading.show_problems();
  const auto& graph = campaign->graph;
  std::set<std::string> files_to_come;
  for (std::size_t section = 0; section < campaign->workflow.sections.size(); ++section) {
    if (const auto first = graph.section_begin(section); first < graph.section_end(section))
      std::ranges::move(reading.attempt([&] {
        return check_late_files(campaign->workflow, graph.place(first), reading.diagnostics);
      }),
                        std::inserter(files_to_come, files_to_come.end()));
  }
  if (arguments.ask_slurm) {
    ops::Machines(*campaign).preflight(reading.diagnostics, workflow::Severity::error);
    reading.show_problems();
  } else {
    host::LocalHost host;
    look_for_inputs(*campaign, host, reading.diagnostics);
    reading.show_problems();
  }
  for (const auto& file : files_to_come) fmt::print(stderr, "note: {}\n", yet_to_come(file));
  Strings unsealed;
  for (std::size_t section = 0; section < campaign->workflow.sections.size(); ++section) {
    const auto first = graph.section_begin(section);
    if (first < graph.section_end(section) && !campaign->budget(first).can_roll_back)
      unsealed.push_back(campaign->workflow.sections[section].name);
    const auto jobs = graph.section_end(section) - first;
    const auto& keys = campaign->workflow.sections[section];
    if (jobs > 0 && campaign->platform_of(first).is_slurm && campaign->share(first).nodes <= 1 &&
        wants_pool(keys, jobs, campaign->budget(first).seconds))
      fmt::print(stderr, "note: {}\n",
                 pool_advice(keys, jobs, "ask for " + spoken_duration(campaign->budget(first).seconds * kSecond)));
  }
  if (!unsealed.empty()) {
    fmt::print(
        stderr,
        "note: without a SEAL, {} cannot be rolled back: exit 0 counts as success, and a timeout spends RETRIALS.\n",
        join(unsealed, ", "));
  }
  fmt::print("{} is sound: {} in {}.\n", arguments.workflow, count_of(graph.size(), "job"),
             count_of(std::ssize(campaign->workflow.sections), "section"));
  if (const auto cost = cost_of(*campaign); cost.once > 0) {
    fmt::print("Its worst-case cost is {} core-hours, with every retry; {} if each job runs once, to its wall time.\n",
               report::hours_text(cost.worst), report::hours_text(cost.once));
    if (const auto budget = campaign->config.budget_core_hours; budget && *budget < cost.once)
      fmt::print(stderr, "note: CONFIG.BUDGET is {}, and may stop it before its end.\n", report::hours_text(*budget));
  }
  return kDone;
}

int graph(const ReadingArguments& arguments) {
  Reading reading(arguments, Reading::Purpose::shape);
  reading.attempt([&] {
    const workflow::Workflow workflow(reading.source(), reading.diagnostics);
    const graph::Graph jobs(workflow, reading.diagnostics);
    reading.show_problems();
    print_graph(stdout, jobs,
                enum_named<report::GraphFormat>(report::kGraphFormatNames, arguments.format)
                    .value_or(report::GraphFormat::text));
  });
  return kDone;
}

int inspect(const ReadingArguments& arguments) {
  Reading reading(arguments, Reading::Purpose::check);
  const auto campaign = reading.campaign(reading.source());
  reading.show_problems();
  const auto job = report::job_named(campaign->graph, arguments.name);
  const auto place = campaign->graph.place(job);
  reading.attempt([&] { return check_late_files(campaign->workflow, place, reading.diagnostics); });
  workflow::Scope scope(campaign->workflow, place, reading.diagnostics, workflow::LateFiles::if_there);
  const auto script = reading.attempt([&] { return read_script(scope); });
  auto notes = job_notes(*campaign, job, scope);
  reading.show_problems();
  if (scope.is_checked_late()) notes += "# its template is read when the job is submitted\n";
  for (const auto& file : scope.files_to_come) notes += fmt::format("# {}\n", yet_to_come(file));
  for (const auto& extra : script.additional_files) notes += fmt::format("# has the additional file {}\n", extra.name);
  const auto submission = campaign->submission(job);
  const auto request =
      campaign->platform_of(job).is_slurm
          ? fmt::format("#SBATCH -J {}\n#SBATCH --no-requeue\n{}", submission.name, directives(submission.request))
          : fmt::format("# runs on this machine, for at most {}\n", clock_duration(submission.request.seconds));
  fmt::print("#!{}\n{}{}{}", script.interpreter, request, notes,
             replace_all(script.body, {&workflow::kFailCountMark, 1}, "0"));
  return kDone;
}

int config(const ReadingArguments& arguments) {
  const auto& key = arguments.name;
  Reading reading(arguments, Reading::Purpose::shape);
  const auto source = reading.source();
  reading.show_problems();
  const auto* node = &source.tree;
  for (const auto& step : source.tree.find(upper(key)) != nullptr ? Strings{upper(key)} : words(upper(key), ".")) {
    Strings keys;
    for (const auto& child : node->children) keys.push_back(child.key);
    node = node->find(step);
    if (node == nullptr) throw UserError("the workflow has no key {}.{}", key, workflow::suggestion(step, keys));
  }
  if (arguments.as_json) {
    fmt::print("{}", tree_as_json(*node));
  } else {
    print_values(*node, upper(key));
  }
  return kDone;
}

int schema() {
  fmt::print("{}", workflow::json_schema());
  return kDone;
}

}  // namespace

void add_workflow_commands(Command& stint) {
  auto command = stint;
  const auto add = [&](const char* name, const char* summary, const char* more, auto work) -> ReadingArguments& {
    command = stint.add(name, summary, more);
    auto& arguments = command.does<ReadingArguments>(work);
    arguments.add_to(command);
    return arguments;
  };
  auto& checking = add("check", "Report every error in a workflow",
                       "Each problem comes with its file, line, column and remedy. Nothing is submitted.\nExample: "
                       "stint check workflows/decadal --slurm",
                       check);
  command.flag("--slurm", checking.ask_slurm, "Also ask `sbatch --test-only` about each section");
  auto& drawing = add("graph", "Print a workflow's jobs and what each waits for",
                      "Example: stint graph workflows/decadal --format svg > decadal.svg", graph);
  command.choice("--format", {"text", "json", "dot", "mermaid", "svg"}, drawing.format,
                 "How to print it (default: text)");
  auto& inspecting = add("inspect", "Print a job's #SBATCH lines and its script, filled in",
                         "Example: stint inspect workflows/decadal 19601101_fc0_2_ATM", inspect);
  command.argument("JOB", inspecting.name, "A job's name, such as 19601101_fc0_3_SIM");
  auto& showing = add("config", "Print the merged configuration, and where each value was written",
                      "Example: stint config workflows/decadal JOBS.ATM", config);
  command.optional_argument("KEY", showing.name, "Only this part, such as JOBS.SIM").json_flag(showing.as_json);
  stint.add("schema", "Print a JSON Schema of the language, for editors", "Example: stint schema > stint.schema.json")
      .set_action(schema);
}

}  // namespace stint::cli
