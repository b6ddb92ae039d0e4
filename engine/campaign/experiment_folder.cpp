#include "engine/campaign/experiment_folder.hpp"

#include "engine/workflow/syntax/yaml.hpp"

namespace stint {

void write_merged_configuration(const Campaign& campaign) {
  if (!campaign.workflow.is_autosubmit) return;
  const auto& source = campaign.workflow.source;
  const auto file = source.root_dir() / "conf/metadata/experiment_data.yml";
  // In an adopted experiment, Autosubmit's own stands until the workflow changes.
  if (!source.experiment_dir.empty() && source.revision == 0 && host::stamp_of(file)) return;
  if (const auto text = to_yaml(source.tree); host::read_file(file) != text) host::write_private_file(file, text);
}

void write_additional_files(const Campaign& campaign, const journal::Order& order) {
  if (!campaign.workflow.is_autosubmit) return;
  for (const auto& file : order.additional_files)
    host::write_private_file(campaign.workflow.source.root_dir() / "tmp" / host::Path(file.path).filename(),
                             join(file.pieces, "0"));
}

void set_completed_marker(const Campaign& campaign, JobId job, host::Host& site, bool is_completed) {
  if (!campaign.workflow.is_autosubmit) return;
  const auto marker =
      campaign.files(job).log_dir / fmt::format("{}_{}_COMPLETED", campaign.workflow.expid, campaign.graph.name(job));
  is_completed ? static_cast<void>(site.create_file(marker, "")) : site.remove_file(marker);
}

}  // namespace stint
