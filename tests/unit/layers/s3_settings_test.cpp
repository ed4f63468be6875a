#include <gmock/gmock.h>

#include "base/file.h"
#include "base/text.h"
#include "http/scratch_dir.h"
#include "layers/digest.h"
#include "layers/store/s3/location.h"
#include "layers/store/s3/signature.h"

// Nothing here sends a request.
namespace dsec::layers::s3 {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

// The examples of "Signature Calculations for the Authorization Header" in S3's API reference.
std::string authorization(Signable request, std::string_view body = "") {
  request.authority = "examplebucket.s3.amazonaws.com";
  request.payload_hex = hex_of(digest_of(body));
  const Credentials keys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  return sign(request, keys, "us-east-1", 1369353600).back().second;
}

TEST(S3Signature, MatchesTheDocumentedExamples) {
  EXPECT_EQ(
      authorization({.method = "GET", .path = "/test.txt", .headers = {{"range", "bytes=0-9"}}}),
      "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
      "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
      "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_THAT(authorization({.method = "PUT",
                             .path = "/test%24file.text",
                             .headers = {{"x-amz-storage-class", "REDUCED_REDUNDANCY"},
                                         {"date", "Fri, 24 May 2013 00:00:00 GMT"}}},
                            "Welcome to Amazon S3."),
              EndsWith("98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
  EXPECT_THAT(
      authorization({.method = "GET", .path = "/", .query = encode_query({{"lifecycle", ""}})}),
      EndsWith("fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
  const std::string query = encode_query({{"prefix", "J"}, {"max-keys", "2"}});
  EXPECT_THAT(authorization({.method = "GET", .path = "/", .query = query}),
              EndsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

std::string resolve(const char* text, const Settings& environment = {},
                    const Settings& profile = {}) {
  const auto found = parse_location(text, environment, profile);
  if (!found) return found.error().message;
  return concat(found->scheme, "://", found->authority, found->bucket_path, "/", found->prefix, " ",
                found->region);
}

TEST(S3Location, NamesTheBucketInTheHostOnlyAtAws) {
  EXPECT_EQ(resolve("s3://b"), "https://b.s3.us-east-1.amazonaws.com/ us-east-1");
  EXPECT_EQ(resolve("s3://a.b/p/q/?region=cn-north-1"),
            "https://s3.cn-north-1.amazonaws.com.cn/a.b/p/q/ cn-north-1");
  EXPECT_EQ(resolve("s3://b/p?endpoint=http%3A%2F%2Fs3.test:80/in/&region=r"),
            "http://s3.test/in/b/p/ r");
}

TEST(S3Location, SpellsAnEndpointsPathAsASignatureMust) {
  EXPECT_EQ(resolve("s3://b", {{"AWS_ENDPOINT_URL", "http://s3.test/a:b/%7ec%2fd%20e/"}}),
            "http://s3.test/a%3Ab/~c%2Fd%20e/b/ us-east-1");
}

TEST(S3Location, PrefersTheUrlThenTheEnvironmentThenTheProfile) {
  const Settings profile{{"region", "p"}, {"endpoint_url", "http://p.test"}};
  const Settings general{{"AWS_DEFAULT_REGION", "g"}, {"AWS_ENDPOINT_URL", "http://g.test"}};
  Settings specific = general;
  specific.set("AWS_REGION", "s");
  specific.set("AWS_ENDPOINT_URL_S3", "http://s.test");
  EXPECT_EQ(resolve("s3://b", {}, profile), "http://p.test/b/ p");
  EXPECT_EQ(resolve("s3://b", general, profile), "http://g.test/b/ g");
  EXPECT_EQ(resolve("s3://b", specific, profile), "http://s.test/b/ s");
  EXPECT_EQ(resolve("s3://b?region=u&endpoint=http://u.test", specific), "http://u.test/b/ u");
}

std::string resolve_with(std::string_view config, const Settings& environment = {}) {
  return resolve("s3://b", environment, parse_profile(config, "rl"));
}

TEST(S3Profile, PutsItsServicesBetweenTheEnvironmentAndItsOwnEndpoint) {
  const std::string services =
      "[services mine]\nendpoint_url = http://no.test\n"
      "s3 =\r\n# a = b\n\n\tendpoint_url = http://s.test\r\n"
      "sqs =\n  endpoint_url = http://no.test\n"
      "[services other]\ns3 =\n  endpoint_url = http://no.test\n"
      "[services queues]\nsqs =\n  endpoint_url = http://no.test\n";
  const std::string profile = "[profile rl]\nregion = r\nendpoint_url = http://p.test\n";
  const std::string linked = profile + "services = mine\n";
  EXPECT_EQ(resolve_with(linked + services), "http://s.test/b/ r");
  EXPECT_EQ(resolve_with(services + linked), "http://s.test/b/ r");
  EXPECT_EQ(resolve_with(linked + services, {{"AWS_ENDPOINT_URL", "http://g.test"}}),
            "http://g.test/b/ r");
  for (const char* link : {"", "services = queues\n", "services = absent\n"})
    EXPECT_EQ(resolve_with(concat(profile, link, services)), "http://p.test/b/ r") << link;
}

TEST(S3Profile, DoesNotTakeABlocksNamesForItsOwn) {
  const std::string own = "region = r\nendpoint_url = http://p.test\n";
  const std::string inner = " =\n  region = no\n  endpoint_url = http://no.test\n";
  for (const char* block : {"s3", "s3api", "dynamodb"}) {
    EXPECT_EQ(resolve_with(concat("[rl]\n", own, block, inner)), "http://p.test/b/ r") << block;
    EXPECT_EQ(resolve_with(concat("[rl]\n", block, inner, own)), "http://p.test/b/ r") << block;
  }
  EXPECT_EQ(resolve_with("[rl]\ndynamodb" + inner), resolve("s3://b"));
}

TEST(S3Profile, FallsBackOnItsBlocksForS3) {
  for (const char* block : {"s3", "s3api"}) {
    EXPECT_EQ(
        resolve_with(concat("[rl]\n", block, " =\n region = r\n endpoint_url = http://s.test")),
        "http://s.test/b/ r");
  }
}

TEST(S3Profile, MayBeIndentedWithoutBlocks) {
  for (const char* config :
       {"[rl]\n  output =\n  region = r\n  endpoint_url = http://p.test\n",
        "[rl]\nregion = r\n# old =\n  endpoint_url = http://p.test\n",
        "[default]\nsqs =\n[rl]\n  region = r\n  endpoint_url = http://p.test\n"}) {
    EXPECT_EQ(resolve_with(config), "http://p.test/b/ r") << config;
  }
}

TEST(S3Location, SaysWhatIsWrongAndRepeatsNoSecret) {
  const std::map<const char*, const char*> faults{
      {"s3://", "s3://BUCKET"},
      {"s3://b/../c", "s3://BUCKET"},
      {"s3://host:9000/b", "?endpoint="},
      {"s3://key:hush/hush@b", "environment"},
      {"s3://b?secret_key=hush", "not 'secret_key'"},
      {"s3://b?endpoint=", "no value"},
      {"s3://b?region", "no value"},
      {"s3://b?region=a/b", "region"},
      {"s3://b?endpoint=s3.test", "http[s]://HOST"},
      {"s3://b?endpoint=http://key:hush@s3.test", "password"}};
  for (const auto& [text, cause] : faults) {
    EXPECT_THAT(resolve(text), HasSubstr(cause)) << text;
    EXPECT_THAT(resolve(text), Not(HasSubstr("hush"))) << text;
  }
}

TEST(S3Credentials, FollowTheProfileAsItsFileChanges) {
  const test::ScratchDir home;
  const std::string path = home.path + "/keys";
  CredentialSource source(
      {{"HOME", home.path}, {"AWS_SHARED_CREDENTIALS_FILE", "~/keys"}, {"AWS_PROFILE", "rl"}});
  EXPECT_THAT(source.current().error().message, HasSubstr(path));
  const std::string other = "[default]\naws_access_key_id=no\naws_secret_access_key=no\n";
  write_file(AT_FDCWD, path, other).value();
  EXPECT_THAT(source.current().error().message, HasSubstr("profile 'rl'"));

  const std::string mine = "[ rl ] # c\r\nAWS_ACCESS_KEY_ID = a\r\naws_secret_access_key=b=\r\n";
  write_file(AT_FDCWD, path, mine + "#aws_session_token=old\n" + other).value();
  EXPECT_EQ(source.current()->secret_key, "b=");
  EXPECT_EQ(source.current()->session_token, "");
  write_file(AT_FDCWD, path, "[rl]\n").value();
  EXPECT_EQ(source.current()->access_key, "a");
  write_file(AT_FDCWD, path, mine + "aws_session_token=new").value();
  EXPECT_EQ(source.current()->session_token, "new");
}

TEST(S3Credentials, ComeFromTheEnvironmentInPairs) {
  Settings environment{{"AWS_ACCESS_KEY_ID", "a"}};
  EXPECT_THAT(CredentialSource(environment).current().error().message, HasSubstr("set both"));
  environment.set("AWS_SECRET_ACCESS_KEY", "b");
  EXPECT_EQ(CredentialSource(environment).current()->secret_key, "b");
}

}  // namespace
}  // namespace dsec::layers::s3
