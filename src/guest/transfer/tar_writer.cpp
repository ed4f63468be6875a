#include "guest/transfer/tar_writer.h"

#include <span>

#include "base/text.h"

namespace dsec::guest {
namespace {

// False if `number` does not fit.
bool put_octal(std::span<char> field, int64_t number) {
  const size_t digits = field.size() - 1;
  const bool fits = number >= 0 && number < int64_t{1} << (3 * digits);
  if (!fits) number = 0;
  for (size_t index = digits; index-- > 0; number /= 8) {
    field[index] = static_cast<char>('0' + (number % 8));
  }
  return fits;
}

bool put_text(std::span<char> field, std::string_view text) {
  return text.copy(field.data(), field.size()) == text.size();
}

// "LENGTH KEY=VALUE\n", where the length counts its own digits.
std::string pax_record(std::string_view key, const auto& value) {
  const std::string rest = concat(" ", key, "=", value, "\n");
  size_t length = rest.size();
  while (length != concat(length).size() + rest.size()) ++length;
  return concat(length, rest);
}

bool is_utf8(std::string_view text) { return valid_utf8_prefix(text) == text.size(); }

// Adds to `records` what the header has no room for.
std::string ustar_header(const TarEntry& entry, std::string& records) {
  TarHeader header = {.type = entry.type, .magic = ustar_magic};
  const auto size = static_cast<int64_t>(entry.size);
  if (!put_text(header.name, entry.name)) records += pax_record("path", entry.name);
  if (!put_text(header.link, entry.link)) records += pax_record("linkpath", entry.link);
  if (!records.empty() && !is_utf8(records)) records.insert(0, pax_record("hdrcharset", "BINARY"));
  if (!put_octal(header.uid, entry.uid)) records += pax_record("uid", entry.uid);
  if (!put_octal(header.gid, entry.gid)) records += pax_record("gid", entry.gid);
  if (!put_octal(header.size, size)) records += pax_record("size", size);
  if (!put_octal(header.mtime, entry.modified.tv_sec)) {
    records += pax_record("mtime", entry.modified.tv_sec);
  }
  put_octal(header.mode, entry.mode);
  header.checksum.back() = ' ';
  put_octal(std::span(header.checksum).first(7), checksum_of<unsigned char>(header));
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

}  // namespace

std::string tar_header_for(const TarEntry& entry) {
  std::string records;
  std::string header = ustar_header(entry, records);
  if (records.empty()) return header;
  const TarEntry extension = {
      .name = "PaxHeader", .type = TarType::pax_header, .mode = 0644, .size = records.size()};
  std::string none;
  records.append(padding_after(records.size()), '\0');
  return concat(ustar_header(extension, none), records, header);
}

}  // namespace dsec::guest
