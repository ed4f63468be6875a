#include "guest/transfer/tar_reader.h"

#include <cstring>
#include <span>

#include "base/text.h"
#include "model/id_range.h"

namespace dsec::guest {
namespace {

// Room for an entry's extended attributes, which are passed over.
constexpr uint64_t max_extension_size = MiB;

bool is_all_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

std::string_view text_in(std::span<const char> field) {
  return {field.data(), strnlen(field.data(), field.size())};
}

// Octal, or GNU's big-endian two's complement, which the first byte's top bit announces.
std::optional<int64_t> number_in(std::span<const char> field) {
  const auto first = static_cast<unsigned char>(field[0]);
  if (first < 0x80) {
    const std::string_view digits = trim(text_in(field));
    return digits.empty() ? 0 : parse_number<int64_t>(digits, 8);
  }
  int64_t number = (first & 0x3F) - (first & 0x40);
  for (const unsigned char byte : field.subspan(1)) {
    if (__builtin_mul_overflow(number, 256, &number)) return std::nullopt;
    number += byte;
  }
  return number;
}

// Seconds with a decimal fraction.
std::optional<timespec> time_in(std::string_view text) {
  constexpr long second = 1'000'000'000;
  const size_t point = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  fraction.resize(9, '0');
  const auto seconds = parse_number<int64_t>(text.substr(0, point));
  const auto nanoseconds = parse_number<uint32_t>(fraction);
  if (!seconds || !nanoseconds || *seconds == INT64_MIN) return std::nullopt;
  if (text.starts_with('-') && *nanoseconds > 0)
    return timespec{*seconds - 1, second - *nanoseconds};
  return timespec{*seconds, *nanoseconds};
}

bool is_extension(TarType type) {
  return type == TarType::pax_header || type == TarType::pax_global_header ||
         type == TarType::gnu_long_name || type == TarType::gnu_long_link;
}

TarType plain_type_of(const TarEntry& entry) {
  const bool is_file = entry.type == TarType::file || entry.type == TarType::old_file ||
                       entry.type == TarType::contiguous_file;
  if (!is_file) return entry.type;
  return entry.name.ends_with('/') ? TarType::directory : TarType::file;
}

uint32_t id_in(const std::array<char, 8>& field) {
  return static_cast<uint32_t>(std::min<uint64_t>(number_in(field).value_or(0), UINT32_MAX));
}

}  // namespace

Result<std::optional<TarEntry>> TarReader::next() {
  Overrides overrides;
  for (;;) {
    DSEC_TRY(skip_to_header());
    DSEC_ASSIGN(const std::string block, take_exactly(tar_block_size));
    if (is_all_zeros(block)) {
      DSEC_TRY(expect_only_zeros());
      return std::nullopt;
    }
    DSEC_ASSIGN(TarEntry entry, parse_header(block));
    if (is_extension(entry.type)) {
      DSEC_TRY(read_extension(entry, overrides));
      continue;
    }
    entry.name = overrides.name.value_or(entry.name);
    entry.link = overrides.link.value_or(entry.link);
    entry.modified = overrides.modified.value_or(entry.modified);
    if (is_exact_) {
      entry.uid = overrides.uid.value_or(entry.uid);
      entry.gid = overrides.gid.value_or(entry.gid);
      if (std::max(entry.uid, entry.gid) >= sandbox_id_count)
        return damaged("an owner's id is out of range");
      entry.name.erase(0, entry.name.find_first_not_of('/'));
    }
    entry.type = overrides.sparse ? TarType::gnu_sparse_file : plain_type_of(entry);
    entry.size = entry.type == TarType::file ? overrides.size.value_or(entry.size) : 0;
    last_name_ = entry.name;
    if (entry.name.contains('\0') || entry.link.contains('\0')) return damaged("a NUL in a name");
    content_left_ = entry.size;
    return entry;
  }
}

Result<std::string_view> TarReader::read_content() {
  if (content_left_ == 0) return std::string_view();
  DSEC_ASSIGN(const std::string_view bytes, take(content_left_));
  content_left_ -= bytes.size();
  return bytes;
}

Result<std::string_view> TarReader::take(uint64_t limit) {
  DSEC_ASSIGN(const std::string_view bytes, input_.read(limit));
  if (bytes.empty()) return damaged("it is truncated");
  offset_ += bytes.size();
  return bytes;
}

Result<std::string> TarReader::take_exactly(size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    DSEC_ASSIGN(const std::string_view more, take(size - bytes.size()));
    bytes += more;
  }
  return bytes;
}

Result<> TarReader::skip_to_header() {
  while (content_left_ > 0) DSEC_TRY(read_content());
  DSEC_TRY(take_exactly(padding_after(offset_)));
  return {};
}

// A header that was wiped out would otherwise pass for the end.
Result<> TarReader::expect_only_zeros() {
  for (;;) {
    DSEC_ASSIGN(const std::string_view bytes, input_.read());
    if (bytes.empty()) return {};
    if (!is_all_zeros(bytes)) return damaged("data follows its end marker");
  }
}

Result<TarEntry> TarReader::parse_header(std::string_view block) const {
  TarHeader header;
  std::memcpy(&header, block.data(), sizeof header);
  const auto checksum = number_in(header.checksum);
  if (checksum != checksum_of<unsigned char>(header) &&
      checksum != checksum_of<signed char>(header)) {
    return damaged(offset_ == tar_block_size ? "it does not start as an uncompressed tar does"
                                             : "a header's checksum is wrong");
  }
  const auto mode = number_in(header.mode);
  const auto size = number_in(header.size);
  const auto modified = number_in(header.mtime);
  if (!mode || !size || *size < 0 || !modified) return damaged("a header has a bad number");
  // GNU's own format keeps other things where ustar has the prefix.
  const std::string_view prefix = header.magic == ustar_magic ? text_in(header.prefix) : "";
  return TarEntry{.name = concat(prefix, prefix.empty() ? "" : "/", text_in(header.name)),
                  .type = header.type,
                  .mode = static_cast<mode_t>(*mode & 07777),
                  .size = static_cast<uint64_t>(*size),
                  .modified = {.tv_sec = *modified},
                  .link = std::string(text_in(header.link)),
                  .uid = id_in(header.uid),
                  .gid = id_in(header.gid)};
}

Result<> TarReader::read_extension(const TarEntry& extension, Overrides& overrides) {
  if (extension.size > max_extension_size) {
    return damaged(concat("an extension header has ", extension.size, " bytes"));
  }
  DSEC_ASSIGN(const std::string content, take_exactly(extension.size));
  if (extension.type == TarType::gnu_long_name) overrides.name = text_in(content);
  if (extension.type == TarType::gnu_long_link) overrides.link = text_in(content);
  if (extension.type == TarType::pax_global_header && content.contains(" DSEC.exact=1\n")) {
    is_exact_ = true;
  }
  if (extension.type == TarType::pax_header) return parse_pax_records(content, overrides);
  return {};
}

// Each is "LENGTH KEY=VALUE\n".
Result<> TarReader::parse_pax_records(std::string_view records, Overrides& overrides) const {
  while (!records.empty()) {
    const size_t space = records.find(' ');
    const size_t equals = records.find('=');
    const size_t length = parse_number<size_t>(records.substr(0, space)).value_or(0);
    if (space >= equals || equals >= length || length > records.size() ||
        records[length - 1] != '\n') {
      return damaged("a pax record is malformed");
    }
    const std::string_view key = records.substr(space + 1, equals - space - 1);
    const std::string_view value = records.substr(equals + 1, length - equals - 2);
    records.remove_prefix(length);
    if (key == "path") {
      overrides.name = value;
    } else if (key == "linkpath") {
      overrides.link = value;
    } else if (key == "size") {
      overrides.size = parse_number<int64_t>(value);
      if (overrides.size.value_or(-1) < 0) return damaged("a pax record has a bad size");
    } else if (key == "mtime") {
      overrides.modified = time_in(value);
      if (!overrides.modified) return damaged("a pax record has a bad time");
    } else if (is_exact_ && (key == "uid" || key == "gid")) {
      const std::optional<uint32_t> id = parse_number<uint32_t>(value);
      if (!id) return damaged("an owner's id is out of range");
      (key == "uid" ? overrides.uid : overrides.gid) = *id;
    } else if (key.starts_with("GNU.sparse.")) {
      overrides.sparse = true;
    }
  }
  return {};
}

Failure TarReader::damaged(std::string_view how) const {
  const std::string entry = last_name_.empty() ? "" : concat(", in or after ", quote(last_name_));
  return invalid_request(concat("bad tar: ", how, " (byte ", offset_, entry, ")"));
}

}  // namespace dsec::guest
