#pragma once

#include <deque>

#include "io/remote/fetcher.h"

namespace stoker {

/// Reads one stream, whose course is known, and has blocks on their way before they are reached.
/// A read off that course is only slower.
class ReadAhead final : public RemoteReader {
 public:
  /// Bytes that are read from front to back, perhaps with gaps.
  struct Leg {
    /// Null if there is nothing to fetch.
    Object object{};
    Range bytes{};
    /// What they lie in, and blocks are cut from. Streams with one span share its blocks.
    Range span{};
    /// The bytes before this are got through at once, so they give no time to fetch those after.
    uint64_t rushed_end = 0;
  };

  /// Gives nothing while a leg is not yet known.
  using Course = std::function<std::optional<Leg>(size_t)>;

  ReadAhead(Fetcher& fetcher, size_t legs, Course leg_at);

  void read(const Object& object, uint64_t offset, std::span<uint8_t> out) override;

 private:
  struct Held {
    bool has(const Object& other, uint64_t offset) const {
      return ticket && object == other.get() && offset >= bytes.begin && offset < bytes.end;
    }

    Fetcher::Ticket ticket{};
    const RemoteObject* object = nullptr;
    Range bytes{};
    /// Where this stream's own bytes in the block end.
    uint64_t own_end = 0;
    /// How much of the lead it counts for.
    uint64_t lead = 0;
    uint64_t rushed_end = 0;
  };

  /// Null if there is no room for it.
  const Held* find(const Object& object, uint64_t offset);
  /// Moves the course on to there, if it lies a little ahead.
  bool skip_to(const Object& object, uint64_t offset);
  void drop(size_t count);
  /// Returns false at the end of the known course, and if there is no room.
  bool ask_next(Fetcher::Urgency urgency);
  /// A read may span many small blocks, which must not wait for each other.
  void ask_through(const Object& object, Range bytes);
  void ask_ahead();

  Fetcher& fetcher_;
  size_t legs_;
  Course leg_at_;
  size_t next_leg_ = 0;
  /// What has yet to be asked for of the leg before that.
  Leg leg_;
  std::deque<Held> held_;
  uint64_t lead_ = 0;      // Of all `held_`.
  uint64_t position_ = 0;  // In the first of `held_`.
  /// The last block that was left behind, or was off the course. Readers step back for checksums
  /// and levels, so it is kept a while; for good once one has stepped back further.
  Held stray_;
  bool has_strayed_ = false;
};

}  // namespace stoker
