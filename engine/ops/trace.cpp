#include "engine/ops/trace.hpp"

#include "base/paths.hpp"
#include "engine/ops/catalogue.hpp"
#include "engine/report/decided.hpp"
#include "engine/report/table.hpp"
#include "transfer/sha256.hpp"

namespace stint::ops {
namespace {

Json decisions_json(const journal::Decided& decided) {
  auto list = Json::array();
  for (const auto& [kind, text] : report::decisions_of(decided)) list.push_back({{"kind", kind}, {"text", text}});
  return list;
}

// The job's ancestors, nearest first, continuing into the campaigns that they have branched from.
Json ancestors_of(const journal::Layout& layout, const std::string& job) {
  struct Step {
    std::string run;
    journal::SealRef seal;
  };
  host::LocalHost here;
  std::map<std::string, journal::Ledger> ledgers;
  std::vector<Step> steps{{layout.root, {job}}};
  std::set<std::pair<std::string, std::string>> seen{{layout.root, job}};
  auto list = Json::array();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto [run, wanted] = steps[i];
    const auto seal = ledgers.try_emplace(run, here, journal::Layout{run}).first->second.seal(wanted.job);
    const bool stands = seal && (i == 0 || seal->digest == wanted.digest);
    if (i > 0) list.push_back({{"run", run}, {"job", wanted.job}, {"is_on_record", stands}});
    if (!stands) continue;
    if (i > 0) list.back()["decisions"] = decisions_json(seal->decided);
    for (const auto& parent : seal->snapshot.parents) {
      if (seen.emplace(run, parent.job).second) steps.push_back({run, parent});
    }
    if (const auto& branch = seal->decided.branch; branch && seen.emplace(branch->run, branch->job).second)
      steps.push_back({branch->run, {branch->job, branch->digest}});
  }
  return list;
}

Json describe(OpenRun& run, const Holding& holding) {
  host::LocalHost here;
  journal::Ledger ledger(here, run.layout);
  const auto job = run.graph().name(holding.job);
  const auto record = ledger.read(job);
  const auto seal = record.seal.value_or(journal::Seal{});
  const auto& worker = record.worker_of(seal);
  const auto& order = record.claimed_order ? record.claimed_order : record.order;
  const auto setup = order ? order->setup : JobSetup{};
  auto inputs = Json::array();
  for (const auto& input : seal.snapshot.inputs) inputs.push_back({{"path", input.path}, {"sha256", input.sha256}});
  return {
      {"path", holding.file.path},
      {"size", holding.file.size},
      {"sha256", holding.file.sha256},
      {"state", kHoldingStateNames[static_cast<std::size_t>(holding.state)]},
      {"location", holding.location},
      {"run", run.layout.root.string()},
      {"job", job},
      {"attempt", worker.number},
      {"sealed", iso_time(seal.sealed)},
      {"user", worker.claim.user},
      {"nodes", worker.claim.nodes},
      {"slurm_id", worker.claim.slurm_id},
      {"script", ledger.read_part(job, worker.number, "cmd", 0, ledger.size_of(job, worker.number, "cmd").value_or(0))},
      {"inputs", std::move(inputs)},
      {"modules", setup.modules},
      {"spack", setup.spack},
      {"decisions", decisions_json(seal.decided)},
      {"ancestors", ancestors_of(run.layout, job)}};
}

}  // namespace

Json trace(OpenRun& run, const std::string& file) {
  const Catalogue catalogue(run, {});
  const auto path = std::filesystem::absolute(file).lexically_normal();
  const auto hash = host::stamp_of(path) ? transfer::sha256_of_files({path}, transfer::Reading::cached)[0] : "";
  const auto has_path = [&](const Holding& each) {
    return each.location == file || (each.file.path.ends_with(path.filename().native()) &&
                                     (real_path(each.file.path) == real_path(path) || each.location == path));
  };
  std::vector<const Holding*> found;
  for (const auto& holding : catalogue.holdings) {
    if (hash.empty() ? has_path(holding) && holding.is_last : holding.file.sha256 == hash) found.push_back(&holding);
  }
  if (found.empty()) {
    const auto named = std::ranges::find_if(catalogue.holdings, has_path);
    if (named != catalogue.holdings.end())
      throw Failure(
          "{} has changed since {} sealed it, so no job has made these bytes. For the remedy: stint verify {} {}", file,
          run.graph().name(named->job), run.shown(), run.graph().name(named->job));
    throw UserError("no job of this campaign has sealed {}{}. This lists what they have: stint files {}", file,
                    hash.empty() ? ", and there is no such file here" : " or a file with its bytes", run.shown());
  }
  std::ranges::stable_sort(found, {}, [&](const Holding* each) {
    return std::pair(!has_path(*each), run.progress().state.rank(each->job));
  });
  auto json = describe(run, *found.front());
  json["same_bytes"] = Json::array();
  for (const auto* other : std::span(found).subspan(1))
    json["same_bytes"].push_back({{"job", run.graph().name(other->job)}, {"path", other->file.path}});
  return json;
}

std::string trace_text(const Json& trace) {
  constexpr std::size_t kMostListed = 10;
  std::vector<Strings> rows;
  const auto text = [](const Json& json, const char* key) { return json.at(key).get<std::string>(); };
  const auto add = [&](const char* label, Strings values) {
    std::erase(values, "");
    for (std::size_t i = 0; i < std::min(values.size(), kMostListed); ++i)
      rows.push_back({i == 0 ? label : "", printable(values[i])});
    if (values.size() > kMostListed)
      rows.push_back({"", fmt::format("and {} more, which --json lists", values.size() - kMostListed)});
  };
  const auto each_of = [&](const char* key, const auto& line) {
    Strings lines;
    for (const auto& item : trace.at(key)) lines.push_back(line(item));
    return lines;
  };
  const auto decision = [&](const Json& made) { return text(made, "kind") + ": " + text(made, "text"); };
  const int attempt = trace.at("attempt");
  add("File", {text(trace, "path")});
  add("SHA-256", {text(trace, "sha256")});
  add("Now", {text(trace, "state") + ' ' + text(trace, "location")});
  add("Made by", {attempt == 0 ? text(trace, "job") + ", which was adopted"
                               : fmt::format("{}, attempt {}, run by {} and sealed at {}", text(trace, "job"), attempt,
                                             text(trace, "user"), text(trace, "sealed"))});
  add("Nodes", {text(trace, "nodes")});
  if (attempt > 0)
    add("Script", {fmt::format("stint logs {} {} --attempt {} --script", shell_quote(text(trace, "run")),
                               text(trace, "job"), attempt)});
  add("Modules", {join(trace.at("modules").get<Strings>(), " "), text(trace, "spack")});
  add("Inputs",
      each_of("inputs", [&](const Json& input) { return text(input, "path") + ' ' + text(input, "sha256"); }));
  add("Decisions", each_of("decisions", decision));
  add("Ancestors", each_of("ancestors", [&](const Json& step) {
        return text(step, "job") + (step.at("run") == trace.at("run") ? "" : " in " + text(step, "run")) +
               (step.at("is_on_record") == true ? "" : " (that seal is no longer on record)");
      }));
  Strings earlier;
  for (const auto& step : trace.at("ancestors")) {
    for (const auto& made : step.value("decisions", Json::array()))
      earlier.push_back(text(step, "job") + ": " + decision(made));
  }
  add("Before it", earlier);
  add("Same bytes",
      each_of("same_bytes", [&](const Json& other) { return text(other, "path") + " of " + text(other, "job"); }));
  return report::format_table(rows);
}

}  // namespace stint::ops
