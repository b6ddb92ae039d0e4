#pragma once

namespace stint {

// How the delay before a retry grows.
enum class Backoff { fixed, linear, tenfold };

}  // namespace stint
