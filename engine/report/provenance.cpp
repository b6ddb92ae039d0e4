#include "engine/report/provenance.hpp"

#include "engine/journal/ledger.hpp"
#include "engine/report/decided.hpp"
#include "engine/report/secrets.hpp"
#include "transfer/sha256.hpp"

namespace stint::report {
namespace {

constexpr const char* kWorkflowProfile = "https://w3id.org/workflowhub/workflow-ro-crate/1.0";
constexpr const char* kProfiles[][3] = {{"https://w3id.org/ro/wfrun/process/0.5", "Process Run Crate", "0.5"},
                                        {"https://w3id.org/ro/wfrun/workflow/0.5", "Workflow Run Crate", "0.5"},
                                        {kWorkflowProfile, "Workflow RO-Crate", "1.0"}};
constexpr const char* kWorkflow = "campaign.json";

Json link(const std::string& id) { return {{"@id", id}}; }

Json links(const Strings& ids) {
  auto list = Json::array();
  for (const auto& id : ids) list.push_back(link(id));
  return list;
}

Json action_status(std::string_view word) { return link(fmt::format("http://schema.org/{}ActionStatus", word)); }

std::string seal_id(const journal::SealRef& seal) { return fmt::format("#seal/{}/{}", as_uri(seal.job), seal.digest); }

Json described(const journal::FileRecord& file, const char* role) {
  return {{"@type", "File"},
          {"name", std::filesystem::path(file.path).filename().string()},
          {"alternateName", file.path},
          {"description", role},
          {"contentSize", std::to_string(file.size)},
          {"sha256", file.sha256}};
}

class Crate {
 public:
  Crate(const journal::Layout& layout, const CrateSink& sink) : ledger_(host_, layout), secrets_(layout), sink_(sink) {
    sink_.write(R"({"@context": ["https://w3id.org/ro/crate/1.1/context", )"
                R"("https://w3id.org/ro/terms/workflow-run/context"], "@graph": [)"
                "\n");
    sink_.write(dump_line({{"@id", "ro-crate-metadata.json"},
                           {"@type", "CreativeWork"},
                           {"about", link("./")},
                           {"conformsTo", links({"https://w3id.org/ro/crate/1.1", kWorkflowProfile})}}));
  }

  void add_job(const std::string& job, const std::vector<store::AttemptRow>& attempts) {
    const auto history = ledger_.read(job);
    if (history.seal && history.seal->attempt == 0) add_seal(job, *history.seal, true, history.purged());
    for (const auto& attempt : attempts) {
      auto action = action_of(attempt);
      const bool is_in_force = history.seal && history.seal->attempt == attempt.number;
      if (is_in_force || (history.withdrawal && history.withdrawal->seal.attempt == attempt.number)) {
        const auto& seal = is_in_force ? *history.seal : history.withdrawal->seal;
        action["result"] =
            links(add_seal(job, seal, is_in_force, is_in_force ? history.purged() : std::vector<journal::Purged>{}));
        for (const auto& parent : seal.snapshot.parents)
          action["object"].push_back(link(seals_.try_emplace(seal_id(parent), false).first->first));
        for (const auto& input : seal.snapshot.inputs) action["object"].push_back(input_of(input));
        for (const auto& [name, value] : decisions_of(seal.decided))
          action["additionalProperty"].push_back(property(name, value));
        if (history.awaited_until)
          action["additionalProperty"].push_back(property("waited_until", iso_time(*history.awaited_until)));
      }
      if (const auto& ending = history.attempt(attempt.number).ending; ending && !ending->remedy.empty())
        action["additionalProperty"].push_back(property("called_for_remedy", ending->remedy));
      if (attempt.outcome == "completed" && !is_in_force)
        action["additionalProperty"].push_back(property("seal", "withdrawn"));
      actions_.push_back(action["@id"]);
      add(action);
    }
  }

  void finish(const Status& status) {
    add_workflow(status.name);
    for (const auto& [id, is_described] : seals_) {
      if (!is_described) add({{"@id", id}, {"@type", "Collection"}, {"name", "A seal that is no longer on record"}});
    }
    add_campaign(status);
    Strings profiles;
    for (const auto& [id, name, version] : kProfiles) {
      add({{"@id", id}, {"@type", "CreativeWork"}, {"name", name}, {"version", version}});
      profiles.emplace_back(id);
    }
    add({{"@id", "./"},
         {"@type", "Dataset"},
         {"name", "The campaign " + status.name},
         {"description", fmt::format("Every attempt of the stint campaign in {}: {}.", ledger_.layout.root.string(),
                                     counts_text(status.counts))},
         {"datePublished", iso_time(status.now)},
         {"license", "No licence is stated. Ask the campaign's owner."},
         {"conformsTo", links(profiles)},
         {"mainEntity", link(kWorkflow)},
         {"hasPart", links(parts_)},
         {"mentions", links(actions_)}});
    sink_.write("]}\n");
  }

 private:
  void add(const Json& entity) { sink_.write("," + dump_line(secrets_.hidden_in_entity(entity))); }

  // An entity that many attempts point to.
  Json shared(const std::string& id, Json entity) {
    entity["@id"] = id;
    if (shared_.insert(id).second) add(entity);
    return link(id);
  }

  Json property(const std::string& name, const std::string& value) {
    return shared(fmt::format("#{}/{}", name, as_uri(value)),
                  {{"@type", "PropertyValue"}, {"name", name}, {"value", value}});
  }

  // Nothing if the run directory lacks it.
  std::optional<std::string> add_own_file(const std::filesystem::path& path, Json entity) {
    return add_own_file(path, host::read_file(path), std::move(entity));
  }

  std::optional<std::string> add_own_file(const std::filesystem::path& path, std::optional<std::string> content,
                                          Json entity) {
    if (!content) return std::nullopt;
    const auto name = path.lexically_relative(ledger_.layout.root);
    if (sink_.add_file) {
      content =
          path.extension() == ".json" ? secrets_.hidden_in_workflow(*content, path) : secrets_.hidden_in_text(*content);
      sink_.add_file(name, *content);
    }
    entity.update({{"@id", parts_.emplace_back(as_uri(name.string()))},
                   {"contentSize", std::to_string(content->size())},
                   {"sha256", transfer::sha256_of_text(*content)}});
    add(entity);
    return parts_.back();
  }

  Json engine() { return shared("#stint", {{"@type", "SoftwareApplication"}, {"name", "stint"}}); }

  Json action_of(const store::AttemptRow& attempt) {
    const auto title = fmt::format("{}, attempt {}", attempt.job, attempt.number);
    const auto size = ledger_.size_of(attempt.job, attempt.number, "cmd");
    const auto script = add_own_file(
        ledger_.layout.attempt_file(attempt.job, attempt.number, "cmd"),
        size ? std::optional(ledger_.read_part(attempt.job, attempt.number, "cmd", 0, *size)) : std::nullopt,
        {{"@type", {"File", "SoftwareSourceCode"}},
         {"name", "The script of " + title},
         {"encodingFormat", "text/plain"}});
    const bool is_completed = attempt.outcome == "completed" || attempt.outcome == "continued";
    Json action{{"@id", fmt::format("#attempt/{}/{}", as_uri(attempt.job), attempt.number)},
                {"@type", "CreateAction"},
                {"name", title},
                {"instrument", script ? link(*script) : engine()},
                {"startTime", iso_time(attempt.started)},
                {"actionStatus", action_status(is_completed    ? "Completed"
                                               : attempt.ended ? "Failed"
                                                               : "Active")}};
    if (attempt.ended) action["endTime"] = iso_time(*attempt.ended);
    if (attempt.ended && !is_completed) action["error"] = attempt.detail;
    if (!attempt.slurm_id.empty()) action["identifier"] = attempt.slurm_id;
    if (!attempt.user.empty())
      action["agent"] = shared("#user/" + as_uri(attempt.user), {{"@type", "Person"}, {"name", attempt.user}});
    if (!attempt.nodes.empty())
      action["location"] = shared("#nodes/" + as_uri(attempt.nodes), {{"@type", "Place"}, {"name", attempt.nodes}});
    const std::pair<const char*, std::string> facts[] = {
        {"outcome", attempt.outcome},
        {"account", attempt.account},
        {"partition", attempt.partition},
        {"cores", attempt.cores > 0 ? std::to_string(attempt.cores) : ""},
        {"exit_code", attempt.exit_code ? std::to_string(*attempt.exit_code) : ""}};
    for (const auto& [name, value] : facts) {
      if (!value.empty()) action["additionalProperty"].push_back(property(name, value));
    }
    first_start_ = std::min(first_start_.value_or(attempt.started), attempt.started);
    last_end_ = std::max(last_end_, attempt.ended.value_or(0));
    return action;
  }

  Json input_of(const journal::FileRecord& file) {
    const auto id = fmt::format("file://{}#{}", as_uri(file.path), file.sha256);
    if (!shared_.contains(id)) parts_.push_back(id);
    return shared(id, described(file, "input"));
  }

  // Returns its files.
  Strings add_seal(const std::string& job, const journal::Seal& seal, bool is_in_force,
                   const std::vector<journal::Purged>& archives) {
    Strings files;
    for (const auto& file : seal.snapshot.files) {
      if (!file.has_content()) continue;
      // Several jobs may have sealed one path, each with other bytes.
      files.push_back(fmt::format("file://{}#{}/{}", as_uri(file.path), as_uri(job), seal.attempt));
      auto entity = described(file, file.is_restart ? "restart" : "output");
      entity["@id"] = files.back();
      for (const auto& archive : archives) {
        if (const auto name = archive.name_of(file.path)) entity["archivedAt"].push_back(archive.to + '/' + *name);
      }
      for (const auto& change : seal.accepted) {
        if (change.path == file.path)
          entity["disambiguatingDescription"] =
              fmt::format("Changed after its job sealed it with the hash {}. Accepted by {}. {}", change.sealed_sha256,
                          change.by, change.why);
      }
      add(entity);
      parts_.push_back(files.back());
      if (is_in_force) (seal.attempt > 0 ? results_ : adopted_).push_back(files.back());
    }
    const auto name = fmt::format("The seal of {}{}", job, seal.attempt > 0 ? "" : ", which was adopted");
    if (const auto id = seal_id({job, seal.digest}); !std::exchange(seals_[id], true))
      add({{"@id", id}, {"@type", "Collection"}, {"name", name}, {"hasPart", links(files)}});
    return files;
  }

  void add_workflow(const std::string& name) {
    const auto language = shared(
        "#language", {{"@type", "ComputerLanguage"}, {"name", "stint's frozen form of the Autosubmit 4 language"}});
    add_own_file(ledger_.layout.frozen(), {{"@type", {"File", "SoftwareSourceCode", "ComputationalWorkflow"}},
                                           {"name", name},
                                           {"encodingFormat", "application/json"},
                                           {"programmingLanguage", language},
                                           {"runtimePlatform", "stint"}});
    const auto revisions = ledger_.layout.revision(0).parent_path();
    for (const auto& file : host::list_folder(revisions)) {
      add_own_file(
          revisions / file,
          {{"@type", "File"}, {"name", "The workflow before a reload"}, {"encodingFormat", "application/json"}});
    }
  }

  void add_campaign(const Status& status) {
    const bool has_ended = status.state == "completed" || status.state == "failed";
    Json run{{"@id", "#campaign"},
             {"@type", "CreateAction"},
             {"name", "The run of " + status.name},
             {"instrument", link(kWorkflow)},
             {"object", links(adopted_)},
             {"result", links(results_)},
             {"actionStatus", action_status(status.state == "completed" ? "Completed"
                                            : has_ended                 ? "Failed"
                                                                        : "Active")}};
    if (first_start_) run["startTime"] = iso_time(*first_start_);
    if (has_ended && last_end_ > 0) run["endTime"] = iso_time(last_end_);
    add(run);
    actions_.insert(actions_.begin(), "#campaign");
  }

  host::LocalHost host_;
  journal::Ledger ledger_;
  Secrets secrets_;
  const CrateSink& sink_;
  std::set<std::string> shared_;
  std::map<std::string, bool> seals_;  // Whether each has been described yet.
  Strings parts_;
  Strings adopted_;
  Strings results_;
  Strings actions_;
  std::optional<Time> first_start_;
  Time last_end_ = 0;
};

}  // namespace

void write_crate(store::Store& store, const journal::Layout& layout, const Status& status, const CrateSink& sink) {
  // Gathered first, since the daemon cannot write while a query waits for the sink.
  std::map<std::string, std::vector<store::AttemptRow>> jobs;
  store.for_each_attempt([&](const store::AttemptRow& attempt) { jobs[attempt.job].push_back(attempt); });
  store.for_each_job([&](const store::JobRow& job) {
    if (job.state == "completed") jobs.try_emplace(job.name);  // An adopted one has no attempt.
  });
  Crate crate(layout, sink);
  for (const auto& [job, attempts] : jobs) crate.add_job(job, attempts);
  crate.finish(status);
}

}  // namespace stint::report
