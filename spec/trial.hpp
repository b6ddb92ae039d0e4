#pragma once

namespace stint {

// A run's role in `stint certify`: none, undisturbed, or with kills.
enum class Trial { none, calm, killed };

// In a run with kills, so many attempts of each job are killed.
inline constexpr int kKillsOfEachJob = 3;

}  // namespace stint
