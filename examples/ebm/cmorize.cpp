#include "cmorize.hpp"

#include "calendar.hpp"

namespace ebm {

void cmorize(const Dataset& history, const std::string& folder) {
  // Members are numbered from 0, as in fc0, and realisations from 1.
  const auto member = history.attributes.at("member");
  const auto variant =
      fmt::format("r{}i1p1f1", std::stoi("0" + member.substr(member.find_last_not_of("0123456789") + 1)) + 1);
  const auto start = "s" + history.attributes.at("start_date").substr(0, 4);
  for (const auto& [name, records] : history.variables) {
    const std::string table = name == "tas" ? "Amon" : "Omon";
    Dataset file{history.grid, history.first_month, true, history.attributes, {{name, records}}};
    file.attributes.insert({{"activity_id", "DCPP"},
                            {"experiment_id", "dcppA-hindcast"},
                            {"sub_experiment_id", start},
                            {"source_id", "EBM"},
                            {"variant_label", variant},
                            {"table_id", table},
                            {"variable_id", name},
                            {"frequency", "mon"},
                            {"grid_label", "gn"},
                            {"title", "Output of a toy energy-balance model"}});
    write_dataset(
        fmt::format("{}/{}_{}_EBM_dcppA-hindcast_{}-{}_gn_{}-{}.nc", folder, name, table, start, variant,
                    year_and_month(history.first_month), year_and_month(history.first_month + history.months() - 1)),
        file);
  }
}

}  // namespace ebm
