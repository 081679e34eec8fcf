#include "server/api/openapi.h"

#include "base/text.h"
#include "formats/json/parser/json_reader.h"

namespace lakepipe::server {
namespace {

const Json& Document() {
  static const Json kDocument = Json::parse(OpenApiText());
  return kDocument;
}

const Json& Resolved(const Json& schema) {
  return schema.contains("$ref")
             ? Document().at(Json::json_pointer(schema["$ref"].get<std::string>().substr(1)))
             : schema;
}

bool HasType(const Json& value, const Json& type) {
  if (type.is_array()) return std::ranges::any_of(type, [&](const Json& one) { return HasType(value, one); });
  return type == "integer" ? value.is_number_integer() : type == value.type_name();
}

void Check(Json& value, const Json& schema, const std::string& place) {
  const std::string subject = place.empty() ? "the request" : fmt::format("the request's field '{}'", place);
  if (const Json& type = schema.at("type"); !HasType(value, type)) {
    const std::string name = type.is_array() ? type[0] : type;
    throw Error(kInvalid, "{} must be {} {}", subject, std::string_view("aio").contains(name[0]) ? "an" : "a",
                name);
  }
  if (schema.contains("enum") && !std::ranges::contains(schema["enum"], value))
    throw Error(kInvalid, "{} must be one of {}", subject, Join(schema["enum"]));
  for (size_t i = 0; value.is_array() && i < value.size(); ++i)
    Check(value[i], Resolved(schema.at("items")), fmt::format("{}[{}]", place, i));
  if (!value.is_object()) return;

  const Json fields = schema.value("properties", Json::object());
  for (auto field = value.begin(); field != value.end();) {
    const Json& shape =
        fields.contains(field.key()) ? fields[field.key()] : schema.at("additionalProperties");
    if (shape == false) {
      Strings known;
      for (const auto& other : fields.items()) known.push_back(other.key());
      throw Error(kInvalid, "{} has the unknown field '{}'", subject, Excerpt(field.key()))
          .Hint("{}", Suggest(field.key(), known, "The fields are " + Join(known)));
    }
    if (!field->is_null())
      Check(*field, Resolved(shape), (place.empty() ? "" : place + ".") + Excerpt(field.key()));
    field = field->is_null() ? value.erase(field) : std::next(field);
  }
  for (const std::string& name : schema.value("required", Strings())) {
    if (!value.contains(name)) throw Error(kInvalid, "{} has no field '{}'", subject, name);
  }
}

Json ReadBody(const std::string& text, const Json& declared) {
  const Json& content = declared.at("content").at("application/json");
  const std::string hint = "Send " + content.value("example", Json::object()).dump();
  if (Trim(text).empty() && !declared.value("required", false)) return Json::object();
  // This also bounds the depth.
  if (formats::JsonReader reader; !reader.Read(text))
    throw Error(kInvalid, "the request is not JSON: {}", reader.problem()).Hint("{}", hint);
  Json body = Json::parse(text, nullptr, false);
  try {
    Check(body, Resolved(content.at("schema")), "");
  } catch (const Error& error) {
    throw Error(error).Hint("{}", error.hint().empty() ? hint : error.hint());
  }
  return body;
}

void CheckParameters(const HttpRequest& request, const Json& operation) {
  Strings known;
  for (const Json& parameter : operation.value("parameters", Json::array())) {
    if (Resolved(parameter)["in"] == "query") known.push_back(Resolved(parameter)["name"]);
  }
  for (const auto& [name, value] : request.parameters) {
    if (!std::ranges::contains(known, name) && operation["operationId"] != "runSql")
      throw Error(kInvalid, "unknown parameter '{}'", Excerpt(name)).Hint("{}", Suggest(name, known));
  }
}

}  // namespace

Route FindRoute(const HttpRequest& request) {
  const Strings given = SplitList(request.path, '/');
  // In the order of their text, so a fixed name comes before {id}.
  for (const auto& [pattern, methods] : Document()["paths"].items()) {
    Route route;
    const auto fits = [&](const std::string& wanted, const std::string& part) {
      return wanted == "{id}" ? !(route.id = part).empty() : wanted == part;
    };
    if (!std::ranges::equal(SplitList(pattern, '/'), given, fits)) continue;
    const auto operation = methods.find(Lower(request.method));
    if (operation == methods.end()) break;
    route.operation = operation->at("operationId");
    CheckParameters(request, *operation);
    if (operation->contains("requestBody")) route.body = ReadBody(request.body, (*operation)["requestBody"]);
    return route;
  }
  throw Error(kNotFound, "there is no {} {}", Excerpt(request.method), Excerpt(request.path))
      .Hint("SQL goes to POST /api/v1/sql, and GET /api/v1/openapi.json lists the routes");
}

}  // namespace lakepipe::server
