// The command line: its words and its help. commands.hpp does the work.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "engine/cli/commands.hpp"
#include "engine/cli/reading.hpp"

namespace stint::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "stint " STINT_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Exit status: 0 done, 1 the work failed, 2 bad usage or input.\n`stint COMMAND --help` says more about each "
        "command.");
    add_workflow_commands();
    add_run_command();
    add_campaign_commands();
    add_sandbox_commands();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      return explain(error, argc > 1 ? argv[1] : "");
    }
    return action_();
  }

 private:
  int explain(const CLI::ParseError& error, const std::string& first_word) {
    const auto chosen = app_.get_subcommands();
    if (!chosen.empty()) throw UserError("{}. See `stint {} --help`.", error.what(), chosen[0]->get_name());
    if (first_word.empty()) {
      fmt::print(stderr, "{}", app_.help());
      return kBadInput;
    }
    Strings names;
    for (const auto* command : app_.get_subcommands({})) names.push_back(command->get_name());
    throw UserError("\"{}\" is no command. See `stint --help`.{}", first_word, workflow::suggestion(first_word, names));
  }

  CLI::App* add(CLI::App& parent, const char* name, const char* summary, const char* more,
                std::function<int()> action) {
    return parent.add_subcommand(name, summary)->footer(more)->callback([this, action = std::move(action)] {
      action_ = action;
    });
  }

  CLI::App* with_workflow(CLI::App* command) {
    command
        ->add_option("WORKFLOW", workflow_.workflow,
                     "A YAML or JSON file, a folder of YAML files, an Autosubmit experiment, or a run directory")
        ->required()
        ->type_name("");
    command->add_option("--set", workflow_.sets, "Override one key; may be repeated")
        ->type_name("KEY.PATH=VALUE")
        ->allow_extra_args(false);
    command->add_option("--run-dir", workflow_.run_dir, "The run directory (default: EXPID-run, here)")
        ->type_name("RUN");
    return command;
  }

  CLI::App* with_run(CLI::App* command) {
    command->add_option("RUN", run_dir_, "The run directory")->required()->type_name("");
    return command;
  }

  void add_job(CLI::App* command) {
    command->add_option("JOB", name_, "A job's name, such as 19601101_fc0_3_SIM")->required()->type_name("");
  }
  void add_json(CLI::App* command) { command->add_flag("--json", as_json_, "Print JSON"); }

  void add_workflow_commands() {
    with_workflow(add(app_, "check", "Report every error in a workflow",
                      "Each problem comes with its file, line, column and remedy. Nothing is submitted.\nExample: "
                      "stint check workflows/decadal --slurm",
                      [this] { return check(workflow_, ask_slurm_); }))
        ->add_flag("--slurm", ask_slurm_, "Also ask `sbatch --test-only` about each section");
    with_workflow(add(app_, "graph", "Print a workflow's jobs and what each waits for",
                      "Example: stint graph workflows/decadal --format svg > decadal.svg",
                      [this] { return graph(workflow_, format_); }))
        ->add_option("--format", format_, "How to print it (default: text)")
        ->check(CLI::IsMember({"text", "json", "dot", "mermaid", "svg"}))
        ->type_name("");
    add_job(with_workflow(add(app_, "inspect", "Print a job's #SBATCH lines and its script, filled in",
                              "Example: stint inspect workflows/decadal 19601101_fc0_2_ATM",
                              [this] { return inspect(workflow_, name_); })));
    auto* show = with_workflow(add(app_, "config", "Print the merged configuration, and where each value was written",
                                   "Example: stint config workflows/decadal JOBS.ATM",
                                   [this] { return config(workflow_, name_, as_json_); }));
    show->add_option("KEY", name_, "Only this part, such as JOBS.SIM")->type_name("");
    add_json(show);
    add(app_, "schema", "Print a JSON Schema of the language, for editors", "Example: stint schema > stint.schema.json",
        schema);
  }

  void add_run_command() {
    auto* command =
        with_workflow(add(app_, "run", "Start a campaign, or resume it",
                          "The workflow is frozen in the run directory, so later edits do not reach the campaign.\n"
                          "Ctrl-C leaves the queued jobs running; the same command, or `stint run RUN`, resumes.\n"
                          "Example: stint run workflows/hello --set EXPERIMENT.NUMCHUNKS=5",
                          [this] { return cli::run(workflow_, run_); }));
    auto* detach = command->add_flag("--detach", run_.detach, "Return at once, and leave the daemon running");
    command->add_flag("--once", run_.once, "Make one pass and exit 0, for scrontab")->excludes(detach);
    command
        ->add_option("--max-redo", run_.max_redo,
                     "Let up to N finished jobs in a row run again to replace damaged files")
        ->check(CLI::Range(0, 1'000'000'000).description(""))
        ->type_name("N");
  }

  void add_campaign_commands() {
    add_json(with_run(add(app_, "status", "Show how far a campaign is, and what has failed",
                          "It works with or without a daemon.\nExample: stint status hello-run",
                          [this] { return status(run_dir_, as_json_); })));
    auto* list = with_run(add(app_, "jobs", "List a campaign's jobs and their attempts",
                              "Example: stint jobs decadal-run '*_fc0_*_ATM' --json",
                              [this] { return jobs(run_dir_, pattern_, as_json_); }));
    list->add_option("PATTERN", pattern_, "A glob over job names")->type_name("");
    add_json(list);
    auto* show = with_run(add(app_, "logs", "Print a job's output and errors",
                              "Example: stint logs decadal-run 19601101_fc0_2_ATM --attempt 1",
                              [this] { return logs(run_dir_, name_, attempt_); }));
    add_job(show);
    show->add_option("--attempt", attempt_, "Which attempt, from 1 (default: the last)")
        ->check(CLI::Range(1, 1'000'000'000).description(""))
        ->type_name("N");
  }

  void add_sandbox_commands() {
    auto* group = app_.add_subcommand("sandbox", "Run a private, real Slurm on this machine, without root")
                      ->require_subcommand(1);
    group->footer(
        "It listens on 127.0.0.1 only, with four nodes in the partition compute and one in dtn.\nExample: eval "
        "\"$(stint sandbox up)\"");
    const auto add_verb = [&](const char* name, const char* summary, std::function<int()> action) {
      auto* verb = add(*group, name, summary, "", std::move(action));
      verb->add_option("--dir", folder_, "Its folder (default: /tmp/stint-sandbox-UID)")
          ->envname("STINT_SANDBOX_DIR")
          ->type_name("DIR");
      return verb;
    };
    add_verb("up", "Start it, and print the shell lines that select it",
             [this] { return sandbox_up(folder_, settings_); })
        ->add_option("--set", settings_, "A line for slurm.conf; may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    add_verb("down", "Cancel its jobs and end its processes", [this] { return sandbox_down(folder_); });
    add_verb("status", "Show its daemons; exit 1 unless all run", [this] { return sandbox_status(folder_); });
    add_verb("env", "Print the shell lines that select it", [this] { return sandbox_env(folder_); });
  }

  CLI::App app_{"stint runs ensemble campaigns on Slurm, through timeouts and into the archive.", "stint"};
  std::function<int()> action_;
  WorkflowArguments workflow_;
  RunArguments run_;
  std::string run_dir_;
  std::string name_;
  std::string pattern_ = "*";
  std::string format_ = "text";
  std::string folder_;
  Strings settings_;
  std::optional<int> attempt_;
  bool as_json_ = false;
  bool ask_slurm_ = false;
};

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "stint: error: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace stint::cli

int main(int argc, char** argv) {
  using namespace stint::cli;
  try {
    const int status = CommandLine().run(argc, argv);
    if (std::fflush(stdout) != 0) throw stint::Failure("the output could not be written.");
    return status;
  } catch (const Rejected&) {
    return kBadInput;
  } catch (const stint::UserError& error) {
    return fail(error, kBadInput);
  } catch (const std::exception& error) {
    return fail(error, kWorkFailed);
  }
}
