#include "tests/simulation/timeline.hpp"

#include <utility>

namespace stint::simulation {
namespace {

void await(sem_t& turn) {
  while (sem_wait(&turn) != 0) continue;
}

}  // namespace

class Timeline::Process {
 public:
  std::thread thread;
  sem_t turn{};
  bool is_killed = false;
  bool has_ended = false;
};

Timeline::Timeline(std::uint64_t seed) : random_(seed) { sem_init(&returned_, 0, 0); }

Timeline::~Timeline() {
  kill_all();
  sem_destroy(&returned_);
}

Timeline::Handle Timeline::start(std::function<void()> body) {
  auto process = processes_.emplace_back(std::make_shared<Process>());
  sem_init(&process->turn, 0, 0);
  process->thread = std::thread([this, self = process.get(), body = std::move(body)] {
    await(self->turn);
    try {
      if (!self->is_killed) body();
    } catch (const Killed&) {
      self->is_killed = true;
    }
    self->has_ended = true;
    sem_post(&returned_);
  });
  after(0, [this, process] { resume(process); });
  return process;
}

void Timeline::resume(const Handle& process) {
  if (process->has_ended) return;
  current_ = process;
  sem_post(&process->turn);
  await(returned_);
  current_ = nullptr;
  if (process->has_ended) process->thread.join();
}

void Timeline::kill(const Handle& process) {
  process->is_killed = true;
  resume(process);
}

void Timeline::kill_all() {
  for (const auto& process : std::exchange(processes_, {})) kill(process);
}

void Timeline::sleep(Time span) {
  const auto self = current_;
  if (self->is_killed) throw Killed();
  // With nothing due meanwhile, there is nobody to take turns with.
  if (!agenda_.empty() && agenda_.begin()->first > now_ + span) {
    now_ += span;
    return;
  }
  after(span, [this, self] { resume(self); });
  sem_post(&returned_);
  await(self->turn);
  if (self->is_killed) throw Killed();
}

bool Timeline::advance() {
  if (agenda_.empty()) return false;
  auto next = agenda_.extract(agenda_.begin());
  now_ = std::max(now_, next.key());
  next.mapped()();
  return true;
}

}  // namespace stint::simulation
