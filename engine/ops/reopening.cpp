#include "engine/ops/reopening.hpp"

#include <unistd.h>

#include <thread>

#include "base/json.hpp"
#include "base/paths.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/campaign/state_folder.hpp"
#include "engine/journal/lease.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/ops/machines.hpp"
#include "engine/ops/registry.hpp"
#include "engine/upgrade/old_records.hpp"

namespace stint::ops {
namespace {

namespace fs = std::filesystem;
using journal::Layout;

// So that the next command starts an engine, which brings the database and the second copy up to date.
void call_for_engine(const Layout& layout) {
  host::LocalHost host;
  journal::Ledger(host, layout).post({.slot = "reopened"});
}

// This machine is last, since its folder has the mirrors of the others.
std::vector<std::size_t> sites_of(const Campaign& campaign) {
  std::vector<std::size_t> sites;
  for (auto site = campaign.sites.size(); site-- > 0;) sites.push_back(site);
  return sites;
}

void convert(const Campaign& campaign, Machines& machines) {
  const auto& layout = campaign.layout;
  const auto lease = journal::Lease::acquire(layout, campaign.config.heartbeat_seconds);
  if (!upgrade::is_needed(layout)) return;
  for (const auto site : sites_of(campaign)) machines.at(site);  // Nothing is begun that cannot be finished.
  upgrade::begin(layout);
  for (const auto site : sites_of(campaign)) {
    auto report = upgrade::read_report(machines.run_runner(site, "upgrade", {}));
    if (!report.busy.empty())
      fmt::print(stderr,
                 "stint: to upgrade the run directory, waiting for {} that an older stint has started, such as {}\n",
                 count_of(std::ssize(report.busy), "running job"), report.busy[0]);
    for (Time pause = kSecond; !report.busy.empty(); pause = std::min(pause * 3 / 2, 60 * kSecond)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(pause));
      report = upgrade::read_report(machines.run_runner(site, "upgrade", {}));
    }
    upgrade::replace_mirror(layout, report.journals);
  }
  install_runner(layout);
  call_for_engine(layout);
  upgrade::finish(layout);
  fmt::print(stderr, "stint: {} has been upgraded, and an older stint no longer opens it.\n", layout.root.string());
}

void upgrade_run_directory(const Layout& layout, Upgrading upgrading) {
  if (const auto frozen = frozen_source(layout); frozen.run_dir != layout.root) {
    if (upgrading == Upgrading::if_idle) return;
    throw UserError(
        "an older stint started this campaign in {}, and its records hold that path. Move it back there, and `stint "
        "run` it once. It can be moved after that.",
        frozen.run_dir.string());
  }
  const auto campaign = frozen_campaign(layout);
  Machines machines(*campaign,
                    upgrading == Upgrading::now ? Machines::Questions::at_a_terminal : Machines::Questions::none);
  if (upgrading == Upgrading::now) return convert(*campaign, machines);
  try {
    const auto is_idle = [&](std::size_t site) {
      return upgrade::read_report(machines.run_runner(site, "old-slots", {})).busy.empty();
    };
    if (!journal::Lease::daemon(layout) && std::ranges::all_of(sites_of(*campaign), is_idle))
      convert(*campaign, machines);
  } catch (const host::Unreachable& error) {
    fmt::print(stderr, "stint: warning: {}\n", error.what());
  }
}

// Only where it stands as a whole path, or at the start of one.
std::string with_new_root(const std::string& text, const std::string& old_root, const std::string& new_root) {
  const auto is_in_name = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-", {&c, 1});
  };
  std::string result;
  std::size_t copied = 0;
  for (auto at = text.find(old_root); at != std::string::npos; at = text.find(old_root, at + old_root.size())) {
    const bool follows_line_break = at >= 2 && text.compare(at - 2, 2, "\\n") == 0;
    if ((is_in_name(text[at - 1]) && !follows_line_break) || is_in_name(text[at + old_root.size()])) continue;
    result.append(text, copied, at - copied).append(new_root);
    copied = at + old_root.size();
  }
  return result.append(text, copied);
}

bool is_original_there(const Layout& old, const Layout& layout) {
  std::error_code closed;
  if (!fs::exists(old.lease(), closed)) return closed == std::errc::permission_denied;
  return real_path(old.root) != layout.root &&
         host::read_file(old.id()).value_or(campaign_id(layout) + "\n") == host::read_file(layout.id());
}

// Journals hold no path of the run directory. Orders do, so it counts as a reload, which outdates them.
void follow_move(const Layout& layout) {
  const auto text = host::read_file(layout.frozen()).value_or("");
  if (contains(text, fmt::format(R"("run_dir":"{}")", stored_text(layout.root.native())))) return;
  const auto frozen = workflow::thaw(text, layout.frozen());
  const Layout old{frozen.run_dir};
  if (old.root == layout.root || is_original_there(old, layout)) return;
  const auto lease = journal::Lease::acquire(layout, 10);
  auto moved = workflow::thaw(with_new_root(text, stored_text(old.root.native()), stored_text(layout.root.native())),
                              layout.frozen());
  ++moved.revision;
  std::error_code absent;
  if (const Layout copy{second_copy_of(old)};
      fs::exists(copy.id(), absent) && host::read_file(copy.id()) == host::read_file(layout.id())) {
    fs::remove_all(second_copy_of(layout));
    fs::rename(copy.root, second_copy_of(layout));
  }
  call_for_engine(layout);
  const auto time = fs::last_write_time(layout.frozen());  // A reload tells edits of the project by it.
  host::write_file(layout.revision(frozen.revision), text);
  host::write_file(layout.frozen(), workflow::freeze(moved));
  fs::last_write_time(layout.frozen(), time);
  register_campaign(layout);
  move_folder_claims(*frozen_campaign(layout), old.root);
  fmt::print(stderr, "stint: the campaign has moved here from {}\n", old.root.string());
}

}  // namespace

void reopen(const fs::path& folder, Upgrading upgrading) {
  if (::access(folder.c_str(), W_OK) != 0) return;
  const Layout layout{real_path(folder)};
  // An engine restores these files too, so a read-only command does so only if it cannot open the campaign otherwise.
  const auto is_there = [](const fs::path& file) { return host::stamp_of(file).value_or(host::FileStamp{}).size > 0; };
  if (upgrading == Upgrading::now || !is_there(layout.id()) || !is_there(layout.frozen())) restore_own_files(layout);
  if (!is_run_directory(layout.root)) return;
  upgrade::is_needed(layout) ? upgrade_run_directory(layout, upgrading) : follow_move(layout);
}

}  // namespace stint::ops
