#include "device/cuda/core_jpeg_decoder.h"

#include <array>

#include "device/cuda/jpeg_kernels.h"
#include "device/cuda/memory.h"
#include "device/cuda/resample.h"

namespace stoker::cuda {
namespace {

static_assert(sizeof(jpeg::Task) + sizeof(ResampleTask) <= DecoderShape::kDescriptionBytes);

/// Each call in flight has this much pinned memory: its description, and then a byte for each
/// image, which the kernels set if they refuse it.
constexpr uint64_t kNoteBytes = DecoderShape::kCorePinnedBytes / DecoderShape::kMostCalls;
constexpr uint64_t kRefusalsAt = kNoteBytes - DecoderShape::kMostImages;
static_assert(DecoderShape::kFormatBytes +
                  DecoderShape::kMostImages * DecoderShape::kDescriptionBytes <=
              kRefusalsAt);

/// One thread's call, from the upload until its rows are complete.
class Call {
 public:
  explicit Call(uint8_t* notes) : notes_(notes) {}

  std::vector<uint32_t> run(std::span<const ImageJob> jobs, const PixelFormat& format,
                            uint8_t* scratch) {
    const uint64_t resamples_at = DecoderShape::kFormatBytes + jobs.size() * sizeof(jpeg::Task);
    const uint64_t described = resamples_at + jobs.size() * sizeof(ResampleTask);
    uint8_t* const front = scratch + round_up(described, 256);
    uint8_t* const refusals = notes_ + kRefusalsAt;
    std::fill_n(refusals, jobs.size(), 0);
    place_tasks(jobs, front, upload_files(jobs, front), refusals);

    store(notes_, format);
    for (size_t i = 0; i < jobs.size(); ++i) {
      store(notes_ + DecoderShape::kFormatBytes + i * sizeof(jpeg::Task), tasks_[i]);
      store(notes_ + resamples_at + i * sizeof(ResampleTask),
            ResampleTask{tasks_[i].picture(), jobs[i].out, jobs[i].sampling});
    }
    upload(scratch, notes_, notes_ + described);
    launch_jpeg_stages(tasks_,
                       reinterpret_cast<const jpeg::Task*>(scratch + DecoderShape::kFormatBytes),
                       stream_.get());
    launch_resample({reinterpret_cast<const ResampleTask*>(scratch + resamples_at), jobs.size()},
                    jobs.front().sampling, reinterpret_cast<const PixelFormat*>(scratch),
                    format.channels, format.channels, stream_.get());
    sleep_until_done(stream_, done_);

    std::vector<uint32_t> refused;
    for (uint32_t i = 0; i < jobs.size(); ++i) {
      if (refusals[i] != 0) refused.push_back(i);
    }
    return refused;
  }

 private:
  void upload(uint8_t* to, const uint8_t* begin, const uint8_t* end) {
    check(cudaMemcpyAsync(to, begin, end - begin, cudaMemcpyHostToDevice, stream_.get()),
          "upload images");
  }

  /// Files that lie close together go in one copy. Returns the end of the last.
  uint8_t* upload_files(std::span<const ImageJob> jobs, uint8_t* to) {
    const auto address = [](const uint8_t* pointer) {
      return reinterpret_cast<uintptr_t>(pointer);
    };
    copies_.clear();
    for (size_t i = 0; i < jobs.size();) {
      const uint8_t* const begin = jobs[i].encoded.data();
      const uint8_t* end = begin;
      for (; i < jobs.size(); ++i) {
        const Bytes file = jobs[i].encoded;
        if (address(file.data()) - address(end) > DecoderShape::kLongestGap) break;
        copies_.push_back(to + (file.data() - begin));
        end = file.data() + file.size();
      }
      upload(to, begin, end);
      to += round_up(end - begin, sizeof(Granule));
    }
    return to;
  }

  /// The planes take the files' place, from `front` on, and work memory follows both.
  void place_tasks(std::span<const ImageJob> jobs, uint8_t* front, const uint8_t* files_end,
                   uint8_t* refusals) {
    tasks_.clear();
    uint64_t plane_bytes = 0;
    for (const ImageJob& job : jobs)
      plane_bytes +=
          tasks_.emplace_back(job.header, box_of(job.sampling), job.is_gray).plane_bytes();
    uint8_t* work = front + std::max(plane_bytes, round_up(files_end - front, 256));
    for (size_t i = 0; i < jobs.size(); ++i) {
      jpeg::Task& task = tasks_[i];
      task.place(jobs[i].encoded, copies_[i], front, work);
      task.is_refused = refusals + i;
      front += task.plane_bytes();
      work += task.work_bytes();
    }
  }

  uint8_t* notes_;
  Stream stream_ = make_stream();
  Event done_ = make_event(cudaEventDisableTiming | cudaEventBlockingSync);
  std::vector<const uint8_t*> copies_;
  std::vector<jpeg::Task> tasks_;
};

class CoreJpegDecoder final : public JpegDecoder {
 public:
  CoreJpegDecoder(CUcontext context, int device)
      : context_(context),
        notes_(allocate(context, device, Space::kPinned, DecoderShape::kCorePinnedBytes)) {}

  ~CoreJpegDecoder() override {
    const ContextScope scope(context_);
    calls_ = {};
  }

  std::vector<uint32_t> decode(std::span<const ImageJob> jobs, const PixelFormat& format,
                               uint8_t* scratch, uint32_t slot) override {
    const ContextScope scope(context_);
    std::optional<Call>& call = calls_.at(slot);
    if (!call) call.emplace(notes_->data() + slot * kNoteBytes);
    return call->run(jobs, format, scratch);
  }

 private:
  CUcontext context_;
  std::unique_ptr<Memory> notes_;
  std::array<std::optional<Call>, DecoderShape::kMostCalls> calls_;
};

}  // namespace

std::unique_ptr<JpegDecoder> make_core_jpeg_decoder(CUcontext context, int device) {
  return std::make_unique<CoreJpegDecoder>(context, device);
}

}  // namespace stoker::cuda
