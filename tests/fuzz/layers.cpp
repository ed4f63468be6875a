// Layers and disks, as users bring them and as the store holds them.

#include "base/text.h"
#include "json/json.h"
#include "layers/disk/firmware.h"
#include "layers/disk/qcow2_reader.h"
#include "layers/erofs/decode.h"
#include "layers/erofs/metadata.h"
#include "layers/rewrite/contents.h"
#include "layers/rewrite/pax.h"
#include "layers/source/read_layer.h"
#include "layers/store/manifest.h"
#include "target.h"

namespace dsec::fuzz {
namespace {

using namespace layers;

constexpr uint64_t data_size = 4 * MiB;

Result<> go_on(uint64_t /*bytes_done*/) { return {}; }

std::string encoded(erofs::Tree& tree) {
  return erofs::encode_metadata(tree.finish(), data_size, digest_of(""));
}

void check_contents_lie_within_data(const erofs::Inode& root) {
  for (std::vector<const erofs::Inode*> left = {&root}; !left.empty();) {
    const erofs::Inode& inode = *left.back();
    left.pop_back();
    for (const auto& [name, child] : inode.children) {
      check(erofs::is_file_name(name), "a name is a file's");
      left.push_back(child);
    }
    for (const StoredRun& run : stored_runs(inode)) {
      check(run.size <= data_size && run.data_offset <= data_size - run.size &&
                run.offset + run.size <= inode.attributes.size,
            "a file lies within the data");
    }
  }
}

void check_reads_back(const std::string& metadata) {
  erofs::Tree tree;
  check(erofs::decode_metadata(metadata, data_size, tree).has_value(), "we read what we write");
  check(encoded(tree) == metadata, "metadata survives being read");
}

void run_erofs(std::string_view input) {
  erofs::Tree tree;
  if (!erofs::decode_metadata(input, data_size, tree)) return;
  check_contents_lie_within_data(tree.root());
  check_reads_back(encoded(tree));
}

// Stands for a store that has room for `data_size` bytes.
class CountingSink final : public erofs::DataSink {
 public:
  Result<> append(std::string_view bytes) override {
    size_ += bytes.size();
    return size_ <= data_size ? Result<>() : quota_exceeded("the store is full");
  }
  uint64_t size() const override { return size_; }

 private:
  uint64_t size_ = 0;
};

class PiecesInput final : public Input {
 public:
  explicit PiecesInput(std::vector<std::string_view> pieces) : pieces_(std::move(pieces)) {}
  Result<std::string_view> next() override { return at_ < pieces_.size() ? pieces_[at_++] : ""; }

 private:
  std::vector<std::string_view> pieces_;
  size_t at_ = 0;
};

// The layer's metadata, or nothing if the tar is refused.
std::optional<std::string> import_tar(const std::vector<std::string_view>& pieces) {
  erofs::Tree tree;
  CountingSink data;
  const LayerSource source = {.download = [&] { return std::make_unique<PiecesInput>(pieces); }};
  if (!read_tar_layer(source, tree, data, go_on)) return std::nullopt;
  return encoded(tree);
}

void run_layer_tar(std::string_view input) {
  const std::string tar = with_tar_checksums(input);
  const std::optional<std::string> metadata = import_tar({tar});
  check(import_tar(pieces_of(tar)) == metadata, "cuts do not change the layer");
  if (metadata) check_reads_back(*metadata);
}

Texts layer_tars() {
  const std::string file =
      pax_header("d/file", {.mode = S_IFREG | 0644, .size = 2}) + "hi" + tar_padding(2);
  const std::string end(tar_end_size, '\0');
  return {
      concat(file, pax_hard_link("same", "d/file", {.mode = S_IFREG | 0644}), end),
      concat(pax_header("d", {.mode = S_IFLNK | 0777, .link_target = "/e/../f"}), file, end),
      concat(pax_header("tests/a.pyc", {.mode = S_IFREG, .size = 2}), "b1", tar_padding(2),
             pax_header("a.pyc", {.mode = S_IFREG, .size = 2}), "b2", tar_padding(2), file, end),
      concat(pax_header("d/.wh..wh..opq", {.mode = S_IFREG}),
             pax_header(".wh.gone", {.mode = S_IFREG}), end),
      concat(pax_header("null", {.mode = S_IFCHR | 0666, .device_major = 1, .device_minor = 3}),
             pax_header(
                 "d", {.mtime = -1, .xattrs = {{"user.a", "b"}}},
                 {{"SCHILY.acl.access", "user::rwx,user:7:r--,group::r-x,mask::r-x,other::r-x"}}),
             end)};
}

Texts layer_metadata() {
  Texts all;
  for (const std::string& tar : layer_tars()) all.push_back(import_tar({tar}).value());
  return all;
}

// The digest is taken from the text, as whoever can write to the store could take it.
void run_layer_manifest(std::string_view input) {
  const auto claimed = json::parse<LayerManifest>(input, json::Unknown::ignore);
  const std::string digest = claimed ? claimed->digest() : "";
  const Result<LayerManifest> manifest = parse_manifest(input, digest);
  if (!manifest) return;
  for (const Blob& blob : {manifest->metadata, manifest->data}) {
    const auto size = static_cast<uint64_t>(blob.size);
    const uint64_t room = blob.chunks.size() * chunk_size;
    check(size <= room && room - size < chunk_size, "the chunks just cover the blob");
    check(std::cmp_less_equal(blob.stored_size(), 2 * room), "a chunk's stored size is bounded");
  }
  check(parse_manifest(json::dump(*manifest), digest).has_value(), "we read what we write");
}

std::string layer_manifest() {
  const Chunk chunk = {digest_of("chunk"), 100};
  return json::dump(LayerManifest{.metadata = {digest_of("a"), 4096, {chunk}},
                                  .data = {digest_of("b"), chunk_size + 1, {chunk, chunk}}});
}

void run_qcow2(std::string_view input) {
  put_file("disk", input);
  const Result<qcow2::Reader> disk = qcow2::Reader::open(open_extent("disk").value());
  if (!disk) return;
  const bool is_whole = disk->check_is_whole(go_on).has_value();
  const Result<Firmware> firmware = firmware_for([&](uint64_t number) {
    Result<std::string> sector = disk->sector(number);
    check(!sector || sector->size() == 512, "a sector has 512 bytes");
    return sector;
  });
  check(firmware || !is_whole, "a whole disk can be read");
}

// Clusters of 512 bytes: the header, both tables, and a disk's MBR and GPT header.
std::string qcow2_disk() {
  std::string file = qcow2::tables_for(32 * KiB, {}).substr(0, qcow2::header_size);
  file.resize(5 * 512);
  auto put = [&](size_t end, uint32_t number) {
    for (size_t byte = 1; byte <= 4; ++byte, number >>= 8)
      file[end - byte] = static_cast<char>(number);
  };
  put(24, 9);
  put(48, 512);
  put(512 + 8, 2 * 512);
  put((2 * 512) + 8, 3 * 512);
  put((2 * 512) + 16, 4 * 512);
  file[3 * 512] = 1;
  file[(3 * 512) + 450] = '\xEE';
  return file;
}

}  // namespace

Targets layer_targets() {
  return {{"erofs", run_erofs, 3000, layer_metadata(), {"overlay.opaque", "capability", ".."}},
          {"layer_tar",
           run_layer_tar,
           500,
           layer_tars(),
           {".wh.", ".wh..wh.", "../", "path=", "size=", "mtime=", "GNU.sparse.map=",
            "GNU.sparse.size=", "SCHILY.xattr.", "trusted.overlay.", "security.capability"}},
          {"layer_manifest", run_layer_manifest, 3000, {layer_manifest()}, {"9223372036854775807"}},
          {"qcow2", run_qcow2, 1500, {qcow2_disk()}}};
}

}  // namespace dsec::fuzz
