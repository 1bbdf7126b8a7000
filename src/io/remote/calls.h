#pragma once

#include <functional>
#include <memory>

#include "stoker/dataset.h"
#include "stoker/store.h"

// Calls to a store, with retries. None keeps its caller from being interrupted.
namespace stoker {

/// One version of a remote file.
struct RemoteObject {
  std::shared_ptr<Store> store;
  /// The number of the dataset's source that it came from.
  uint32_t source = 0;
  Store::Entry entry;
};

/// Backs off between tries, for longer if the server asks, and gives up after a few or once the
/// result is not wanted.
void with_retries(const std::function<void()>& call, const std::function<bool()>& is_wanted);

/// These wait as a `WaitScope` says.
std::optional<Store::Entry> describe(const std::shared_ptr<Store>& store, const std::string& url);
std::vector<Store::Entry> list(const std::shared_ptr<Store>& store, const std::string& folder,
                               bool is_recursive);
Store::Page first_page(const std::shared_ptr<Store>& store, const std::string& folder);
std::vector<uint8_t> download(const std::shared_ptr<const RemoteObject>& object, Range bytes);

}  // namespace stoker
