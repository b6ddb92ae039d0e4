// The part of stint that runs inside a slot. The daemon and a job's script call it; people do not.
#include <algorithm>
#include <cstdio>

#include "engine/runner/attempt/script_calls.hpp"
#include "engine/runner/calls/tasks.hpp"
#include "engine/runner/slot/slot_main.hpp"
#include "host/privacy.hpp"
#include "host/questions.hpp"

int main(int argc, char** argv) {
  using namespace stint::runner;
  stint::host::forbid_writing_by_others();
  try {
    const stint::Strings arguments(argv + 1, argv + argc);
    if (stint::host::act_as_askpass(arguments)) return 0;
    // A daemon on another machine asks this first, to see that the program runs here.
    if (arguments == stint::Strings{"check"}) return 0;
    if (arguments.size() == 2 && run_for_stint(arguments[0], {arguments[1]})) return 0;
    LocalMachine machine;
    const bool is_slot = arguments.size() >= 5 &&
                         std::ranges::count(stint::Strings{"slot", "local-slot", "pack", "inner", "pool", "pool-node"},
                                            arguments[0]) > 0;
    return is_slot ? run_as_slot(machine, arguments) : run_for_script(machine, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stint: %s\n", error.what());
    return 1;
  }
}
