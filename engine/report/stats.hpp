#pragma once

#include "engine/report/sections.hpp"
#include "engine/report/timesheet.hpp"

// What a campaign has cost and how fast it is. docs/statistics.md defines each figure.
namespace stint::report {

struct Cost {
  std::int64_t attempts = 0;
  Time time = 0;
  std::int64_t core_ms = 0;

  void add(Time span, int cores);
  [[nodiscard]] double hours() const { return static_cast<double>(time) / kHour; }
  [[nodiscard]] double core_hours() const { return static_cast<double>(core_ms) / kHour; }
};

// Over completed chunks whose run time is known. Members' times are added, so the rates are those of one member.
struct Speed {
  double years = 0;
  Time running = 0;
  Time elapsed = 0;
  std::int64_t core_ms = 0;

  Speed& operator+=(const Speed& more);
  [[nodiscard]] std::optional<double> sypd() const;
  [[nodiscard]] std::optional<double> asypd() const;
  [[nodiscard]] std::optional<double> core_hours_per_year() const;
};

struct QueueWait {
  std::int64_t attempts = 0;
  Time total = 0;
  Time median = 0;
  Time longest = 0;
};

// Of a section, a member, or the whole campaign.
struct Figures {
  std::string name;
  std::int64_t jobs = 0;
  std::int64_t completed = 0;
  Cost spent;
  Cost lost;
  std::map<std::string_view, Cost> losses;  // By outcome, or kRedone.
  QueueWait queue;
  double simulated_years = 0;
  Speed speed;

  // With losses, and for a member or the campaign with all sections.
  [[nodiscard]] std::optional<double> actual_core_hours_per_year() const;
};

inline constexpr std::string_view kRedone = "redone";

struct WallTime {
  std::string section;
  std::int64_t measured = 0;  // Completed jobs.
  Time median = 0;
  Time longest = 0;
  std::int64_t asked_seconds = 0;
  std::int64_t suggested_seconds = 0;
};

// A completed job that needed one of RECOVERY.REMEDIES.
struct Remedied {
  std::string job;
  std::string match;
  std::string changes;
};
std::vector<Remedied> read_remedied(store::Store& store);

struct Stats {
  Strings model;  // The sections whose speed is the campaign's.
  Figures total;
  Cost idle;  // Only its core time is known. No Figures has it.
  std::vector<Figures> sections;
  std::vector<Figures> members;
  std::vector<WallTime> wall_times;
  std::int64_t legs = 0;           // Attempts that ended with stint_continue.
  std::vector<Remedied> remedied;  // The caller fills it.
  Strings advice;
  std::map<int, Speed> by_chunk;  // The model's.
};

// Read `sheet` before `progress`, or a job that completes in between looks as if it were being redone.
Stats compute_stats(const Timesheet& sheet, const Progress& progress, const std::vector<SectionEdge>& edges);

// How many of a job's first attempts went into a result that has been thrown away.
std::size_t redone_count(const Timesheet& sheet, const Progress& progress, JobId job);

}  // namespace stint::report
