#include "dataset.hpp"

#include <netcdf.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "calendar.hpp"

namespace ebm {
namespace {

using Attributes = std::map<std::string, std::string>;

const std::map<std::string, Attributes>& descriptions() {
  static const std::map<std::string, Attributes> table{
      {"tas", {{"standard_name", "air_temperature"}, {"long_name", "Near-Surface Air Temperature"}, {"units", "K"}}},
      {"tos", {{"standard_name", "sea_surface_temperature"}, {"long_name", "Sea Surface Temperature"}, {"units", "K"}}},
      {"hfds",
       {{"standard_name", "surface_downward_heat_flux_in_sea_water"},
        {"long_name", "Downward Heat Flux at Sea Water Surface"},
        {"units", "W m-2"}}},
      {"received", {{"long_name", "Energy Received from Outside the Component since the Start"}, {"units", "J m-2"}}}};
  return table;
}

class File {
 public:
  File(std::string path, bool create) : path_(std::move(path)) {
    check(create ? nc_create(path_.c_str(), NC_CLOBBER | NC_64BIT_OFFSET, &id)
                 : nc_open(path_.c_str(), NC_NOWRITE, &id));
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (id >= 0) nc_close(id);
  }

  void check(int status) const {
    if (status != NC_NOERR) throw std::runtime_error(fmt::format("{}: {}", path_, nc_strerror(status)));
  }

  void close() { check(nc_close(std::exchange(id, -1))); }

  int add_dimension(const char* name, int length) const {
    int dimension = 0;
    check(nc_def_dim(id, name, static_cast<std::size_t>(length), &dimension));
    return dimension;
  }

  void describe(int variable, const Attributes& attributes) const {
    for (const auto& [name, text] : attributes)
      check(nc_put_att_text(id, variable, name.c_str(), text.size(), text.data()));
  }

  void add_variable(const std::string& name, const std::vector<int>& dimensions, const Attributes& attributes) const {
    int variable = 0;
    check(nc_def_var(id, name.c_str(), NC_DOUBLE, static_cast<int>(dimensions.size()), dimensions.data(), &variable));
    describe(variable, attributes);
  }

  [[nodiscard]] int variable(const std::string& name) const {
    int found = 0;
    check(nc_inq_varid(id, name.c_str(), &found));
    return found;
  }

  [[nodiscard]] int length_of(const char* name) const {
    int dimension = 0;
    std::size_t length = 0;
    check(nc_inq_dimid(id, name, &dimension));
    check(nc_inq_dimlen(id, dimension, &length));
    return static_cast<int>(length);
  }

  int id = -1;

 private:
  std::string path_;
};

void define(const File& file, const Dataset& dataset) {
  const int time = file.add_dimension("time", dataset.months());
  const int lat = file.add_dimension("lat", dataset.grid.rows);
  const int lon = file.add_dimension("lon", dataset.grid.columns);
  const int ends = file.add_dimension("bnds", 2);
  const auto add_axis = [&](const std::string& name, int dimension, Attributes attributes) {
    attributes["bounds"] = name + "_bnds";
    file.add_variable(name, {dimension}, attributes);
    file.add_variable(name + "_bnds", {dimension, ends}, {});
  };
  add_axis("time", time,
           {{"standard_name", "time"}, {"axis", "T"}, {"units", "days since 0001-01-01"}, {"calendar", "noleap"}});
  add_axis("lat", lat, {{"standard_name", "latitude"}, {"axis", "Y"}, {"units", "degrees_north"}});
  add_axis("lon", lon, {{"standard_name", "longitude"}, {"axis", "X"}, {"units", "degrees_east"}});
  for (const auto& [name, records] : dataset.variables) {
    auto attributes = descriptions().at(name);
    attributes["cell_methods"] = dataset.is_monthly_mean ? "time: mean" : "time: point";
    file.add_variable(name, {time, lat, lon}, attributes);
  }
  file.describe(NC_GLOBAL, dataset.attributes);
  file.describe(NC_GLOBAL, {{"Conventions", "CF-1.8"}, {"first_date", year_and_month(dataset.first_month) + "01"}});
}

template <class Edge>
void write_axis(const File& file, const std::string& name, int length, double place_in_cell, Edge edge) {
  std::vector<double> points;
  std::vector<double> bounds;
  for (int i = 0; i < length; ++i) {
    points.push_back(edge(i) + place_in_cell * (edge(i + 1) - edge(i)));
    bounds.insert(bounds.end(), {edge(i), edge(i + 1)});
  }
  file.check(nc_put_var_double(file.id, file.variable(name), points.data()));
  file.check(nc_put_var_double(file.id, file.variable(name + "_bnds"), bounds.data()));
}

Attributes global_attributes(const File& file) {
  Attributes attributes;
  int count = 0;
  file.check(nc_inq_natts(file.id, &count));
  for (int i = 0; i < count; ++i) {
    std::array<char, NC_MAX_NAME + 1> name{};
    std::size_t length = 0;
    file.check(nc_inq_attname(file.id, NC_GLOBAL, i, name.data()));
    file.check(nc_inq_attlen(file.id, NC_GLOBAL, name.data(), &length));
    auto& text = attributes[name.data()] = std::string(length, ' ');
    file.check(nc_get_att_text(file.id, NC_GLOBAL, name.data(), text.data()));
  }
  return attributes;
}

}  // namespace

const std::vector<Field>& Dataset::records(const std::string& name) const {
  const auto found = variables.find(name);
  if (found == variables.end())
    throw std::runtime_error(fmt::format("an input has no variable {}; are two files swapped?", name));
  return found->second;
}

const Field& Dataset::field(const std::string& name, int month) const {
  if (month < first_month || month >= first_month + months()) {
    throw std::runtime_error(fmt::format("{} is needed for {}, but its file covers {} to {}", name,
                                         year_and_month(month), year_and_month(first_month),
                                         year_and_month(first_month + months() - 1)));
  }
  return records(name)[static_cast<std::size_t>(month - first_month)];
}

Dataset read_dataset(const std::string& path) {
  const File file(path, false);
  Dataset dataset{.grid = {file.length_of("lat"), file.length_of("lon")}, .attributes = global_attributes(file)};
  dataset.first_month = parse_month(dataset.attributes["first_date"]);
  dataset.attributes.erase("first_date");
  dataset.attributes.erase("Conventions");
  for (const auto& [name, description] : descriptions()) {
    int variable = 0;
    if (nc_inq_varid(file.id, name.c_str(), &variable) != NC_NOERR) continue;
    Field all(dataset.grid.cells() * static_cast<std::size_t>(file.length_of("time")));
    file.check(nc_get_var_double(file.id, variable, all.data()));
    const auto cells = static_cast<std::ptrdiff_t>(dataset.grid.cells());
    for (auto record = all.begin(); record != all.end(); record += cells)
      dataset.variables[name].emplace_back(record, record + cells);
  }
  return dataset;
}

void write_dataset(const std::string& path, const Dataset& dataset, bool hang_halfway) {
  if (const auto folder = std::filesystem::path(path).parent_path(); !folder.empty())
    std::filesystem::create_directories(folder);
  File file(path, true);
  define(file, dataset);
  file.check(nc_set_fill(file.id, NC_NOFILL, nullptr));
  file.check(nc_enddef(file.id));
  const auto& grid = dataset.grid;
  write_axis(file, "time", dataset.months(), dataset.is_monthly_mean ? 0.5 : 0,
             [&](int i) { return first_day_of(dataset.first_month + i) - 365.0; });
  write_axis(file, "lat", grid.rows, 0.5, [&](int i) { return 180.0 * i / grid.rows - 90; });
  write_axis(file, "lon", grid.columns, 0.5, [&](int i) { return 360.0 * i / grid.columns; });
  for (const auto& [name, records] : dataset.variables) {
    Field all;
    for (const auto& record : records) all.insert(all.end(), record.begin(), record.end());
    file.check(nc_put_var_double(file.id, file.variable(name), all.data()));
    if (!hang_halfway) continue;
    file.check(nc_sync(file.id));
    fmt::print(stderr, "ebm: hanging halfway through {}\n", path);
    for (;;) ::pause();
  }
  file.close();
}

}  // namespace ebm
