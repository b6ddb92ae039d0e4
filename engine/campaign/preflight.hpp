#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint {

// The message for a request that Slurm will never accept: where it was written, Slurm's words, and the remedy.
workflow::Diagnostic refusal(const Campaign& campaign, JobId job, const slurm::SubmitReply& reply);

inline constexpr const char* kSmallerPacks =
    " For smaller packs, set the platform's MAX_WALLCLOCK and MAX_PROCESSORS, or the wrapper's MAX_WRAPPED.";

// Throws, with the remedy, if the campaign needs Slurm and its commands are not on PATH.
void require_slurm(const Campaign& campaign);

// Warns of SEAL.INPUTS that are missing now, and that lie where no job is likely to make them.
void look_for_inputs(const Campaign& campaign, host::Host& host, workflow::Diagnostics& diagnostics,
                     std::size_t site = kHere);

// Asks `sbatch --test-only` about each section, and holds its wall time against its partition's, which sbatch does
// not. A mistake in the last section then shows now, and not after a month. Then it looks for inputs.
void check_site(const Campaign& campaign, host::Host& host, workflow::Diagnostics& diagnostics,
                std::size_t site = kHere);

}  // namespace stint
