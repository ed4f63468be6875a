#include "json/json.h"

#include <gtest/gtest.h>

#include "model/command.h"
#include "model/sandbox.h"

namespace dsec::json {
namespace {

std::string refusal(std::string_view text) {
  const Result<CreateRequest> parsed = parse<CreateRequest>(text);
  return parsed ? "accepted" : parsed.error().message;
}

TEST(Json, ARefusalNamesTheField) {
  EXPECT_EQ(refusal(R"({"spec": {"memory": 1}})"), "unknown field 'spec.memory'");
  EXPECT_EQ(refusal(R"({"spec": {"toolkits": ["a", true]}})"),
            "field 'spec.toolkits[1]' must be a string, not bool");
  EXPECT_EQ(refusal(R"({"count": 1.5})"), "field 'count' must be an integer, not double");
  EXPECT_EQ(refusal(R"({"spec": {"qos": "x"}})"),
            "field 'spec.qos' must be one of best_effort, latency_sensitive, not 'x'");
  EXPECT_EQ(refusal("[]"), "the JSON must be an object, not array");
  EXPECT_TRUE(refusal(std::string(100000, '[')).starts_with("not valid JSON"));
}

TEST(Json, AMissingFieldKeepsItsDefaultAndNullClearsIt) {
  EXPECT_EQ(parse<SandboxSpec>("{}").value().ttl_running_stop, 1800);
  EXPECT_FALSE(parse<SandboxSpec>(R"({"ttl_running_stop": null})").value().ttl_running_stop);
}

TEST(Json, RepliesMayHaveFieldsFromLaterReleases) {
  EXPECT_EQ(parse<TerminalSize>(R"({"rows": 3, "later": [1]})", Unknown::ignore).value().rows, 3);
}

TEST(Json, BytesAreTextWhenTheyCanBe) {
  EXPECT_EQ(dump(OutputChunk{.bytes = {"a\n"}}), R"({"channel":"out","offset":0,"bytes":"a\n"})");
  EXPECT_EQ(dump(OutputChunk{.bytes = {"\xFF"}}),
            R"({"channel":"out","offset":0,"bytes_base64":"/w=="})");
  for (const std::string& bytes :
       {std::string("\xFF"), std::string("\xFF\0", 2), std::string("\xFF\0\0", 3)}) {
    EXPECT_EQ(parse<OutputChunk>(dump(OutputChunk{.bytes = {bytes}})).value().bytes.data, bytes);
  }
  EXPECT_FALSE(parse<OutputChunk>(R"({"bytes_base64": "a!=="})"));
}

TEST(Json, TextThatIsNotUtf8StillGivesValidJson) {
  EXPECT_EQ(dump(std::string("a\xFFz")), "\"a\xEF\xBF\xBDz\"");
}

}  // namespace
}  // namespace dsec::json
