#include "engine/runner/slot/campaign_host.hpp"

#include "base/error.hpp"
#include "engine/runner/slot/supervisor.hpp"

namespace stint::runner {

void CampaignHost::serve(const journal::Layout& layout, const std::string& slot_token) {
  layout_ = layout;
  id_ = journal::campaign_of_token(slot_token);
  host::before_making_folder = [this] { confirm_now(); };
  confirm_now();
}

// The id is read at most every 250 ms. No new campaign makes its folders that fast, so a stale write in between just
// fails.
void CampaignHost::confirm() const {
  constexpr Time kTrustedFor = 250;
  if (std::abs(host::now() - confirmed_) > kTrustedFor) confirm_now();
}

void CampaignHost::confirm_now() const {
  if (id_.empty()) return;
  const Time now = host::now();
  // A scratch purge may take the id alone, since it is the oldest file.
  const auto id = host::read_file(layout_.id());
  if (id ? trim(*id) == id_ : std::filesystem::is_directory(layout_.jobs())) return confirmed_.store(now);
  request_stop();
  throw Failure("the campaign that this job belongs to is no longer in {}", layout_.root.string());
}

void CampaignHost::write_file(const host::Path& path, std::string_view content, host::Durability durability) {
  confirm();
  LocalHost::write_file(path, content, durability);
}

bool CampaignHost::create_file(const host::Path& path, std::string_view content) {
  confirm();
  return LocalHost::create_file(path, content);
}

std::int64_t CampaignHost::append_file(const host::Path& path, std::string_view content, host::Durability durability) {
  confirm();
  return LocalHost::append_file(path, content, durability);
}

void CampaignHost::remove_file(const host::Path& path) {
  confirm();
  LocalHost::remove_file(path);
}

host::Path CampaignHost::move_aside(const host::Path& from, const host::Path& to) {
  confirm();
  return LocalHost::move_aside(from, to);
}

}  // namespace stint::runner
