#include "base/text.h"
#include "layers/catalog_fixture.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

using ImageDigest = CatalogFixture;

TEST_F(ImageDigest, OfAnImportIsWhatItWasBeforePortsAndShellsWereKept) {
  const ImageInfo info = import(oci_image(
      {tar_of({file("f", "f")})},
      R"({"User":"7","ExposedPorts":{"80/tcp":{}},"Volumes":{"/v":{}},"Shell":["a"],"StopSignal":"9"})"));
  ASSERT_EQ(info.config.stop_signal, "9");
  const std::string config =
      R"({"env":{},"workdir":"","user":"7","entrypoint":[],"cmd":[],"labels":{}})";
  EXPECT_EQ(info.digest,
            digest_of(concat("dsec-image 1\n", config, "\n", info.layers.at(0).digest, "\n")));
}

}  // namespace
}  // namespace dsec::layers
