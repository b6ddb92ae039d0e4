#pragma once

namespace stint {

// What a run is to `stint certify`.
enum class Trial { none, calm, killed };

// In a run with kills, so many attempts of each job are killed.
inline constexpr int kKillsOfEachJob = 3;

}  // namespace stint
