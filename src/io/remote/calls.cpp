#include "io/remote/calls.h"

#include <algorithm>
#include <cerrno>
#include <future>
#include <thread>

#include "base/meters.h"
#include "base/random.h"
#include "base/start_thread.h"
#include "base/text.h"
#include "base/threads.h"
#include "io/file_names.h"
#include "stoker/error.h"

namespace stoker {
namespace {

using Seconds = std::chrono::duration<double>;

/// The call runs on a thread of its own, and so must own all that it uses.
template <class Call>
auto call_and_wait(Call call) {
  using Result = decltype(call());
  const auto waiter = std::make_shared<char>();
  std::packaged_task<Result()> task([call = std::move(call), waiting = std::weak_ptr(waiter)] {
    become_background_thread("stoker-fetch");
    Result result;
    with_retries([&] { result = call(); }, [&] { return !waiting.expired(); });
    return result;
  });
  std::future<Result> done = task.get_future();
  start_thread(std::move(task)).detach();
  while (done.wait_for(WaitScope::kInterval) == std::future_status::timeout) WaitScope::poll();
  return done.get();
}

std::vector<Store::Entry> list_pages(const std::shared_ptr<Store>& store, const std::string& folder,
                                     bool is_recursive) {
  std::vector<Store::Entry> entries;
  std::string token;
  do {
    WaitScope::poll();
    Store::Page page = call_and_wait([store, folder, is_recursive, token] {
      return store->list_page(folder, is_recursive, token);
    });
    if (!token.empty() && page.next == token)
      throw IoError(quote_path(folder) + ": the server repeats a page of the listing", EIO);
    std::ranges::move(page.entries, std::back_inserter(entries));
    token = std::move(page.next);
  } while (!token.empty());
  return entries;
}

}  // namespace

void with_retries(const std::function<void()>& call, const std::function<bool()>& is_wanted) {
  constexpr uint32_t kTries = 9;
  constexpr std::chrono::milliseconds kLongestPause(4000);
  constexpr std::chrono::minutes kLongestThrottling(10);
  std::chrono::milliseconds pause(50);
  Seconds throttled(0);
  for (uint32_t tries = 1;; ++tries, pause = std::min(2 * pause, kLongestPause)) {
    Seconds asked(0);
    try {
      return call();
    } catch (const IoError& error) {
      if (error.code() == ENOENT || error.code() == EACCES || error.code() == EINVAL) throw;
      if (tries == kTries)
        throw IoError(concat(error.what(), " (tried ", kTries, " times)"), error.code());
      if (const auto* throttling = dynamic_cast<const ThrottledError*>(&error))
        asked = Seconds(throttling->seconds());
      throttled += asked;
      if (throttled > kLongestThrottling) {
        throw IoError(concat(error.what(), " (the server asks for a wait of over ",
                             kLongestThrottling.count(), " minutes: try again later)"),
                      error.code());
      }
    }
    // Ranks that failed together should not come back together.
    const auto percent =
        static_cast<int>(50 + random_at(Clock::now().time_since_epoch().count(), 0) % 51);
    const auto end =
        Clock::now() + std::chrono::ceil<Clock::duration>(asked) + pause * percent / 100;
    while (Clock::now() < end) {
      if (!is_wanted()) throw Cancelled();
      std::this_thread::sleep_until(std::min(end, Clock::now() + WaitScope::kInterval));
    }
  }
}

std::optional<Store::Entry> describe(const std::shared_ptr<Store>& store, const std::string& url) {
  return call_and_wait([store, url] { return store->describe(url); });
}

std::vector<Store::Entry> list(const std::shared_ptr<Store>& store, const std::string& folder,
                               bool is_recursive) {
  std::vector<Store::Entry> entries = list_pages(store, folder, is_recursive);
  if (!is_recursive) return entries;
  std::vector<Store::Entry> files;
  while (!entries.empty()) {
    Store::Entry entry = std::move(entries.back());
    entries.pop_back();
    if (!entry.is_folder) {
      files.push_back(std::move(entry));
      continue;
    }
    try {
      std::ranges::move(list_pages(store, entry.url, true), std::back_inserter(entries));
    } catch (const IoError& error) {
      // A search passes over such a folder, so it need not be readable. Its name may still tell.
      if (error.code() != EACCES || !is_housekeeping(name_of(entry.url))) throw;
      files.push_back(std::move(entry));
    }
  }
  return files;
}

Store::Page first_page(const std::shared_ptr<Store>& store, const std::string& folder) {
  return call_and_wait([store, folder] { return store->list_page(folder, false, ""); });
}

std::vector<uint8_t> download(const std::shared_ptr<const RemoteObject>& object, Range bytes) {
  return call_and_wait([object, bytes] {
    std::vector<uint8_t> data(bytes.size());
    object->store->read(object->entry, bytes.begin, data);
    return data;
  });
}

}  // namespace stoker
