#include "slurm_adapter/directives.hpp"

#include "base/error.hpp"
#include "base/time.hpp"

namespace stint::slurm {
namespace {

constexpr std::pair<std::string_view, std::string Component::*> kOptions[] = {
    {"--qos=", &Component::qos},
    {"--partition=", &Component::partition},
    {"-A ", &Component::account},
    {"-n ", &Component::tasks},
    {"--nodes=", &Component::nodes},
    {"--ntasks-per-node=", &Component::tasks_per_node},
    {"--cpus-per-task=", &Component::cpus_per_task},
    {"--mem=", &Component::memory},
    {"--mem-per-cpu=", &Component::memory_per_cpu},
    {"--reservation=", &Component::reservation},
    {"--constraint=", &Component::constraint},
    {"--gres=", &Component::gres},
    {"--distribution=", &Component::distribution}};

// sbatch cuts a line at blanks and at #, unless they are quoted.
std::string one_argument(const std::string& value) {
  if (value.find_first_of(" \t#'\"\\") == std::string::npos) return value;
  return fmt::format("\"{}\"", replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""));
}

void add_line(std::string& text, const std::string& line) {
  if (line.find_first_of("\r\n") != std::string::npos || !line.starts_with('#')) {
    throw UserError("\"{}\" is not a single #SBATCH line.", line);
  }
  text.append(line).append("\n");
}

}  // namespace

std::string directives(const Request& request) {
  // Always HH:MM:SS, since Slurm reads two fields as minutes and seconds.
  auto text = fmt::format("#SBATCH -t {}\n", clock_duration(request.seconds));
  if (request.least_seconds > 0 && request.least_seconds < request.seconds)
    text += fmt::format("#SBATCH --time-min={}\n", clock_duration(request.least_seconds));
  for (const auto& component : request.components) {
    if (&component != request.components.data()) add_line(text, "#SBATCH hetjob");
    for (const auto& [option, field] : kOptions) {
      const auto& value = component.*field;
      if (!value.empty()) add_line(text, fmt::format("#SBATCH {}{}", option, one_argument(value)));
    }
    if (component.exclusive) add_line(text, "#SBATCH --exclusive");
    if (component.x11) add_line(text, "#SBATCH --x11=batch");
    for (const auto& line : component.own_lines) add_line(text, line);
  }
  return text;
}

bool is_heterogeneous(const Request& request) { return contains(directives(request), "hetjob"); }

std::string excluded_by(const Request& request) {
  std::string nodes;
  for (const auto& line : request.components.empty() ? Strings{} : request.components[0].own_lines) {
    const auto fields = line.starts_with("#SBATCH") ? words(line, " \t=\"'") : Strings{};
    for (std::size_t at = 1; at < fields.size() && !fields[at].starts_with('#'); ++at) {
      if (fields[at - 1] == "--exclude" || fields[at - 1] == "-x") nodes = fields[at];
      if (fields[at].starts_with("-x") && fields[at].size() > 2) nodes = fields[at].substr(2);
    }
  }
  return nodes;
}

}  // namespace stint::slurm
