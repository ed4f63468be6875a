#include "dockerfile/write_tar.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

// Written by hand because libarchive writes no global header. Pax records carry every field, which
// spares ustar's limits.
namespace dsec::dockerfile {
namespace {

constexpr size_t block_size = 512;

struct Field {
  size_t offset;
  size_t size;
};
constexpr Field mode_field = {100, 8};
constexpr Field size_field = {124, 12};
constexpr Field checksum_field = {148, 8};
constexpr size_t type_offset = 156;
constexpr size_t magic_offset = 257;

size_t padding_after(uint64_t size) { return (block_size - (size % block_size)) % block_size; }

void put_octal(std::string& header, Field field, uint64_t number) {
  header[field.offset + field.size - 1] = '\0';
  for (size_t digit = field.size - 1; digit-- > 0; number /= 8) {
    header[field.offset + digit] = static_cast<char>('0' + (number % 8));
  }
}

std::string header_of(char type, mode_t mode, uint64_t size) {
  std::string header(block_size, '\0');
  put_octal(header, mode_field, mode);
  put_octal(header, size_field, size);
  header[type_offset] = type;
  header.replace(magic_offset, 8, std::string("ustar") + '\0' + "00");
  header.replace(checksum_field.offset, checksum_field.size, checksum_field.size, ' ');
  put_octal(header, checksum_field, std::accumulate(header.begin(), header.end(), uint64_t{0}));
  return header;
}

// "LENGTH KEY=VALUE\n", where the length counts its own digits.
std::string record(std::string_view key, const auto& value) {
  const std::string rest = concat(" ", key, "=", value, "\n");
  size_t length = rest.size();
  while (length != concat(length).size() + rest.size()) ++length;
  return concat(length, rest);
}

std::string extension(char type, const std::string& records) {
  return concat(header_of(type, 0644, records.size()), records,
                std::string(padding_after(records.size()), '\0'));
}

std::string time_text(timespec time) {
  constexpr long second = 1'000'000'000;
  if (time.tv_sec < 0) return concat(time.tv_sec);
  return concat(time.tv_sec, ".",
                concat(second + std::clamp(time.tv_nsec, 0L, second - 1)).substr(1));
}

char type_of(const Placed& file) {
  if (!file.same_as.empty()) return '1';
  if (S_ISLNK(file.entry.mode)) return '2';
  if (S_ISDIR(file.entry.mode)) return '5';
  return S_ISFIFO(file.entry.mode) ? '6' : '0';
}

}  // namespace

TarWriter::TarWriter(const std::vector<Placed>& files)
    : ahead_(files), text_(extension('g', record("DSEC.exact", 1))) {}

bool TarWriter::advance() {
  if (ended_) return false;
  text_.assign(std::exchange(padding_, 0), '\0');
  if (ahead_.empty()) {
    text_.append(2 * block_size, '\0');
    ended_ = true;
    return true;
  }
  const Placed& file = ahead_.front();
  ahead_ = ahead_.subspan(1);
  const Entry& entry = file.entry;
  spool_ = file.spool.get();
  content_ = file.same_as.empty() ? entry.content : Extent();
  padding_ = padding_after(content_.size);
  const std::string& link = file.same_as.empty() ? entry.link : file.same_as;
  text_ +=
      extension('x', concat(record("path", file.path), link.empty() ? "" : record("linkpath", link),
                            record("size", content_.size), record("uid", entry.uid),
                            record("gid", entry.gid), record("mtime", time_text(entry.modified))));
  text_ += header_of(type_of(file), entry.mode & 07777, 0);
  return true;
}

Result<size_t> TarWriter::read(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const std::span<char> room = buffer.subspan(filled);
    if (!text_.empty()) {
      const size_t count = text_.copy(room.data(), room.size());
      text_.erase(0, count);
      filled += count;
    } else if (content_.size > 0) {
      DSEC_ASSIGN(const std::string_view bytes, spool_->take(content_, room));
      filled += bytes.size();
    } else if (!advance()) {
      break;
    }
  }
  return filled;
}

}  // namespace dsec::dockerfile
