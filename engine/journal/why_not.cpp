#include "engine/journal/why_not.hpp"

namespace stint::journal {

std::optional<Wait> why_not(const JobRecord& record, const RetryState& retries, const std::optional<Offer>& offer) {
  if (record.seal) return Wait::sealed;
  if (record.is_suspended()) return Wait::suspended;
  if (record.has_open_attempt()) return Wait::running;
  if (!record.loss.empty()) return Wait::records_lost;
  if (record.verdict) return Wait::verdict;
  if (retries.next == RetryState::Next::give_up) return Wait::out_of_retries;
  if (retries.next == RetryState::Next::wait_for_repair) return Wait::bad_input;
  if (retries.next == RetryState::Next::wait_for_user) return Wait::question;
  if (!offer) return std::nullopt;
  if (offer->control.mode == Mode::stopped) return Wait::stopped;
  if (!record.is_ordered) return Wait::no_order;
  if (record.order->epoch < offer->control.epoch) return Wait::outdated_order;
  if (std::ranges::count(record.order->retired_slots, offer->token) > 0) return Wait::outdated_slot;
  if (offer->now < retries.not_before) return Wait::retry_delay;
  if (retries.seconds > offer->seconds) return Wait::too_little_time;
  return std::nullopt;
}

std::string_view describe(Wait wait) {
  switch (wait) {
    case Wait::sealed: return "has completed";
    case Wait::suspended: return "may get its seal back";
    case Wait::running: return "is running in another slot";
    case Wait::records_lost: return "has lost a part of its records";
    case Wait::verdict: return "has ended";
    case Wait::out_of_retries: return "has no retries left";
    case Wait::bad_input: return "has an input that is missing or damaged";
    case Wait::question: return "waits for an answer from the user";
    case Wait::stopped: return "is held, since the campaign is stopped";
    case Wait::no_order: return "is held, or has no orders yet";
    case Wait::outdated_order: return "has only orders from before a reload";
    case Wait::outdated_slot: return "now asks for other resources";
    case Wait::retry_delay: return "waits for its retry time";
    case Wait::too_little_time: return "needs more time than this slot has";
    case Wait::not_needed: return "is not needed, since UNTIL has ended its chain";
    case Wait::left_out: return "is left out with its member";
    case Wait::awaited: return "waits for what WAIT_FOR names";
  }
  return {};
}

}  // namespace stint::journal
