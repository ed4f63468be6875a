#pragma once

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

// A file of checksummed records, which is only ever appended to. docs/trajectories.md has the
// format. Every call blocks.
namespace dsec::node::record_file {

enum class Part : uint32_t { heading = 1, request = 2, content = 3, outcome = 4 };

struct Header {
  uint32_t length = 0;    // of the payload that follows
  uint32_t checksum = 0;  // CRC-32 of the payload
  uint32_t step = 0;
  Part part = Part::heading;
  uint64_t key_hash = 0;  // of a request; 0 if it has no key
};
static_assert(sizeof(Header) == 24);

// Writes one at `end`, and gives the new end. A failure leaves nothing of it.
Result<uint64_t> append(const Fd& file, uint64_t end, Header header, std::string_view payload);

// Visits the whole records from `from` that begin before `to`, and gives the end of the last. What
// follows that was being written when the server or the host died.
using Visit = std::function<Result<>(const Header& header, uint64_t offset)>;
Result<uint64_t> scan(const Fd& file, uint64_t from, uint64_t to, const Visit& visit);

// Fails with EBADMSG if it is damaged.
Result<std::string> read_payload(const Fd& file, uint64_t offset);

}  // namespace dsec::node::record_file
