#pragma once

#include "backend/backend.h"
#include "backend/cuda/runtime.h"

namespace stoker::cuda {

/// An event recorded on a whole context, so it needs no word of which streams the caller used.
class ContextFence final : public Fence {
 public:
  explicit ContextFence(CUcontext context);
  ContextFence(const ContextFence&) = delete;
  ContextFence& operator=(const ContextFence&) = delete;
  ~ContextFence() override;

  bool passed() const override;
  const Event& event() const { return event_; }

 private:
  CUcontext context_;
  Event event_;
};

std::unique_ptr<Backend> make_backend(CUcontext context, const BackendSetup& setup);

}  // namespace stoker::cuda
