#include "layers/archives.h"

#define ZLIB_CONST
#include <gtest/gtest.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <filesystem>
#include <random>

#include "base/file.h"
#include "base/text.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

std::string octal(uint64_t number) {
  std::array<char, 24> digits{};
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), number, 8).ptr};
}

std::string ustar(const Member& member) {
  std::string out(512, '\0');
  auto put = [&](size_t offset, std::string_view text) { out.replace(offset, text.size(), text); };
  put(0, member.path.substr(0, 100));
  put(100, octal(member.mode));
  put(108, "0");
  put(116, "0");
  put(124, octal(member.contents.size()));
  put(136, octal(1'600'000'000));
  put(148, "        ");
  out[156] = member.type;
  put(157, member.target.substr(0, 100));
  put(257, "ustar");
  put(263, "00");
  put(329, octal(member.device_major));
  put(337, octal(member.device_minor));
  uint64_t checksum = 0;
  for (const unsigned char byte : out) checksum += byte;
  put(148, octal(checksum) + '\0');
  out += member.contents;
  out.resize((out.size() + 511) / 512 * 512);
  return out;
}

std::string pax_records(const StringMap& values) {
  std::string out;
  for (const auto& [key, value] : values) {
    const std::string body = concat(" ", key, "=", value, "\n");
    size_t size = body.size();
    while (size != body.size() + std::to_string(size).size()) ++size;
    out += concat(size, body);
  }
  return out;
}

}  // namespace

Member file(std::string path, std::string contents, StringMap pax) {
  return {.path = std::move(path), .contents = std::move(contents), .pax = std::move(pax)};
}

Member directory_at(std::string path, StringMap pax) {
  return {.path = std::move(path), .type = '5', .mode = 0755, .pax = std::move(pax)};
}

Member symbolic_link(std::string path, std::string target) {
  return {.path = std::move(path), .type = '2', .target = std::move(target)};
}

Member hard_link(std::string path, std::string target) {
  return {.path = std::move(path), .type = '1', .target = std::move(target)};
}

std::string tar_of(const std::vector<Member>& members) {
  std::string out;
  for (const Member& member : members) {
    StringMap pax = member.pax;
    if (member.path.size() > 100) pax["path"] = member.path;
    if (member.target.size() > 100) pax["linkpath"] = member.target;
    if (!pax.empty()) out += ustar({.path = "pax", .type = 'x', .contents = pax_records(pax)});
    out += ustar(member);
  }
  return out.append(end_marker_size, '\0');
}

std::string gzip(std::string_view bytes) {
  z_stream stream{};
  EXPECT_EQ(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string zstd(std::string_view bytes) {
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  out.resize(ZSTD_compress(out.data(), out.size(), bytes.data(), bytes.size(), 1));
  return out;
}

std::string noise(size_t size, unsigned seed) {
  std::minstd_rand random(seed);
  std::string out(size, '\0');
  for (char& byte : out) byte = static_cast<char>(random() >> 8);
  return out;
}

std::string config_for(const std::vector<std::string>& layers, std::string_view settings) {
  std::vector<std::string> diff_ids;
  diff_ids.reserve(layers.size());
  for (const std::string& layer : layers) diff_ids.push_back(concat("\"", digest_of(layer), "\""));
  return concat(R"({"os":"linux","config":)", settings, R"(,"rootfs":{"diff_ids":[)",
                join(diff_ids, ","), "]}}");
}

OciLayout::OciLayout(std::string dir) : dir_(std::move(dir)) {
  std::filesystem::create_directories(dir_ + "/blobs/sha256");
  EXPECT_TRUE(write_file(AT_FDCWD, dir_ + "/oci-layout", R"({"imageLayoutVersion":"1.0.0"})"));
}

std::string OciLayout::add_blob(std::string_view bytes) const {
  EXPECT_TRUE(write_file(AT_FDCWD, path_of_blob(bytes), bytes));
  return concat(R"("digest":")", digest_of(bytes), R"(","size":)", bytes.size());
}

std::string OciLayout::add_image(const std::vector<std::string>& layers,
                                 std::string_view settings) const {
  std::vector<std::string> blobs;
  blobs.reserve(layers.size());
  for (const std::string& layer : layers) blobs.push_back(concat("{", add_blob(gzip(layer)), "}"));
  return add_blob(concat(R"({"config":{)", add_blob(config_for(layers, settings)),
                         R"(},"layers":[)", join(blobs, ","), "]}"));
}

std::string OciLayout::index_of(const std::vector<std::string>& descriptors) {
  return concat(R"({"manifests":[{)", join(descriptors, "},{"), "}]}");
}

void OciLayout::write_index(const std::vector<std::string>& descriptors) const {
  EXPECT_TRUE(write_file(AT_FDCWD, dir_ + "/index.json", index_of(descriptors)));
}

std::string OciLayout::path_of_blob(std::string_view bytes) const {
  return concat(dir_, "/blobs/sha256/", hex_of(digest_of(bytes)));
}

std::string tagged(const std::string& descriptor, std::string_view tag) {
  return concat(descriptor, R"(,"annotations":{"org.opencontainers.image.ref.name":")", tag, "\"}");
}

}  // namespace dsec::layers
