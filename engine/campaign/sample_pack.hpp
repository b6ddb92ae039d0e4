#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint {

struct SamplePack {
  slurm::Submission submission;
  std::int64_t jobs = 0;
};

// The pack that would start with a wrapped job, if all before it and its like had completed.
SamplePack sample_pack(const Campaign& campaign, JobId job);

}  // namespace stint
