#pragma once

#include "engine/journal/layout.hpp"
#include "engine/report/selection.hpp"
#include "engine/report/status.hpp"

namespace stint::report {

// Why a job stands where it does, traced to the job that decides it.
struct Why {
  store::JobRow job;
  Strings path;  // From the job up to the root, which may be the job itself.
  // failed, held, condition, limit, no_daemon, pending, starting, running, completed or skipped.
  std::string kind;
  std::string text;  // What it is about the root.
  std::string remedy;
  Strings other_roots;  // More ancestors that have failed or are held.
  std::string log;
  std::string log_tail;
};

struct WhySources {
  const Progress& progress;
  store::Store& store;
  const Status& status;
  const journal::Layout& layout;
  // Why Slurm keeps a slot pending, in plain words. Empty if that is not known.
  std::function<std::string(const store::SlotRow&)> pending_reason;
};

Why explain(const WhySources& sources, JobId job);
std::string why_text(const Why& why);
Json why_json(const Why& why);

}  // namespace stint::report
