#include "layers/memory_layers.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "layers/erofs/decode.h"
#include "layers/erofs/metadata.h"
#include "layers/rewrite/contents.h"
#include "layers/source/read_layer.h"

namespace dsec::layers {
namespace {

struct StringSink final : erofs::DataSink {
  Result<> append(std::string_view more) override {
    bytes += more;
    return {};
  }
  uint64_t size() const override { return bytes.size(); }

  std::string bytes;
};

template <class T>
T or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

std::string describe(const LayerBytes& layer, const erofs::Inode& inode) {
  if (inode.is_directory()) return inode.opaque ? "/ opaque" : "/";
  if (S_ISLNK(inode.attributes.mode)) return " -> " + inode.attributes.link_target;
  std::string contents(inode.attributes.size, '\0');
  or_throw(read_contents(layer, inode, [&](uint64_t offset, std::string_view bytes) {
    contents.replace(offset, bytes.size(), bytes);
    return Result<>();
  }));
  return "=" + contents;
}

}  // namespace

Result<LayerBytes> try_make_layer(const LayerContents& contents) {
  erofs::Tree tree;
  StringSink data;
  DSEC_TRY(contents(tree, data));
  return LayerBytes{
      .metadata = erofs::encode_metadata(tree.finish(), data.size(), digest_of(data.bytes)),
      .data_size = data.size(),
      .read_data = [bytes = data.bytes](uint64_t offset, std::span<char> buffer) -> Result<> {
        if (offset + buffer.size() > bytes.size()) throw std::out_of_range("read past the data");
        bytes.copy(buffer.data(), buffer.size(), offset);
        return {};
      }};
}

LayerBytes make_layer(const LayerContents& contents) { return or_throw(try_make_layer(contents)); }

LayerBytes layer_of_tar(std::string_view tar) {
  const auto file = std::make_shared<const Fd>(memfd_create("tar", MFD_CLOEXEC));
  or_throw(write_all(file->get(), tar));
  const LayerSource source = {.tar = {.file = file, .size = tar.size()}};
  return make_layer([&](erofs::Tree& tree, erofs::DataSink& data) -> Result<> {
    DSEC_TRY(read_tar_layer(source, tree, data, [](uint64_t /*done*/) { return Result<>(); }));
    return {};
  });
}

LayerBytes layer_of(const std::vector<Member>& members) { return layer_of_tar(tar_of(members)); }

std::string data_of(const LayerBytes& layer) {
  std::string data(layer.data_size, '\0');
  or_throw(layer.read_data(0, data));
  return data;
}

std::vector<std::string> listing_of(const LayerBytes& layer) {
  erofs::Tree tree;
  or_throw(erofs::decode_metadata(layer.metadata, layer.data_size, tree));
  std::vector<std::string> lines;
  std::vector<std::pair<std::string, const erofs::Inode*>> ahead = {{"", &tree.root()}};
  while (!ahead.empty()) {
    const auto [path, directory] = ahead.back();
    ahead.pop_back();
    for (const auto& name : directory->whiteouts)
      lines.push_back(concat(path, "/", name, " deleted"));
    for (const auto& [name, child] : directory->children) {
      lines.push_back(concat(path, "/", name, describe(layer, *child)));
      if (child->is_directory()) ahead.emplace_back(concat(path, "/", name), child);
    }
  }
  std::ranges::sort(lines);
  return lines;
}

std::vector<Member> varied_members() {
  using namespace std::string_literals;
  const std::string acl = "user::rw-,user:u:r--:70000,group::r--,mask::r--,other::---";
  std::vector<Member> members = {
      directory_at(".", {{"uid", "7"}}),
      file("z", noise(4097),
           {{"uid", "2000000000"}, {"gid", "9"}, {"mtime", "99999999999.000000025"}}),
      directory_at("d",
                   {{"SCHILY.acl.default", acl}, {"SCHILY.xattr.user.a b%\xc3\xa9", "\0\n\xff"s}}),
      file("d/\xff\n", "x", {{"SCHILY.acl.access", acl}, {"mtime", "-5"}}),
      file("long", "y", {{"path", "d/" + std::string(255, '\xe9')}}),
      file("d/empty"),
      hard_link("a", "z"),
      symbolic_link("short", "z"),
      hard_link("d/short", "short"),
      {.path = "far", .type = '2', .pax = {{"linkpath", std::string(4095, 'l')}}},
      {.path = "pipe", .type = '6', .mode = 07777},
      {.path = "disk", .type = '4', .device_major = 4095, .device_minor = 1048575},
      file("d/.wh.gone"),
      file("opaque/.wh..wh..opq")};
  for (int index = 0; index < 60; ++index) {
    members.push_back(hard_link(concat("big/", std::string(80, 'n'), index), "d/empty"));
  }
  return members;
}

}  // namespace dsec::layers
