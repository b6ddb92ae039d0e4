#include "spec/glob_overlap.hpp"

#include "tests/unit/catch.hpp"

namespace stint {
namespace {

TEST_CASE("globs are held against each other") {
  const auto [one, other, meet, covers] = GENERATE(table<const char*, const char*, bool, bool>({
      {"/w/out.nc", "/w/out.nc", true, true},   {"/w/a.nc", "/w/b.nc", false, false},
      {"/w/*.nc", "/w/mean_1.nc", true, true},  {"/w/mean_1.nc", "/w/*.nc", true, false},
      {"/w/*.nc", "/w/sub/a.nc", false, false}, {"/w/fc1*", "/w/fc10_*", true, true},
      {"/w/fc1_*", "/w/fc10_*", false, false},  {"/w/a_*.nc", "/w/*_mean.nc", true, false},
      {"/w/*_a.nc", "/w/*_b.nc", false, false}, {"/w/out/", "/w/out/deep/*", true, true},
      {"/w/out/*", "/w/out/", true, false},     {"/w/out/", "/w/out", false, false},
      {"/w/p*/1/", "/w/p0/2/", false, false},   {"/w/r_[0-4]", "/w/r_3", true, true},
      {"/w/r_[0-4]", "/w/r_5", false, false},   {"/w/r_?", "/w/r_[0-4]", true, true},
      {"/w/r_?", "/w/r_*", true, false},        {R"(/w/a\*)", "/w/ab", false, false},
      {"/w/a*", R"(/w/a\[1\])", true, true},
  }));
  CAPTURE(one, other);
  CHECK(globs_meet(one, other) == meet);
  CHECK(globs_meet(other, one) == meet);
  CHECK(glob_covers(one, other) == covers);
}

TEST_CASE("the index finds the globs that start earlier, later or alike") {
  GlobIndex<int> index;
  int owner = 0;
  for (const char* glob : {"/w/", "/w/a/*", "/w/a/r_1", "/w/a/r_1.bak/x", "/w/b/r_1", "/v/*"}) index.add(glob, owner++);
  std::vector<int> found;
  for (const auto* entry : index.meeting("/w/a/r_*")) found.push_back(entry->owner);
  CHECK(found == std::vector{0, 1, 2});
}

}  // namespace
}  // namespace stint
