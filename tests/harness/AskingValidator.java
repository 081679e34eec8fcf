import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Lets a broker leave the judging of OAUTHBEARER logins to a test, at the URL in its JAAS option `judge`. */
public class AskingValidator implements AuthenticateCallbackHandler {
  private record Token(String value, String principalName, long lifetimeMs, Set<String> scope, Long startTimeMs)
      implements OAuthBearerToken {}

  private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private String judge;

  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
    judge = (String) entries.get(0).getOptions().get("judge");
  }

  @Override
  public void handle(Callback[] callbacks) throws IOException {
    for (Callback callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback login) {
        HttpResponse<String> verdict = ask("/token", login.tokenValue());
        if (verdict.statusCode() != 200) {
          login.error("invalid_token", null, null);
          continue;
        }
        String[] userAndExpiry = verdict.body().split(" ");
        login.token(new Token(login.tokenValue(), userAndExpiry[0], Long.parseLong(userAndExpiry[1]), Set.of(), 0L));
      } else if (callback instanceof OAuthBearerExtensionsValidatorCallback given) {
        StringBuilder lines = new StringBuilder(given.token().value());
        given.inputExtensions().map().forEach((name, value) -> lines.append("\n" + name + "=" + value));
        if (ask("/extensions", lines.toString()).statusCode() != 200) given.error("logicalCluster", "CLUSTER_ID_MISSING_OR_EMPTY");
      }
    }
  }

  private HttpResponse<String> ask(String path, String body) throws IOException {
    HttpRequest request = HttpRequest.newBuilder(URI.create(judge + path)).POST(HttpRequest.BodyPublishers.ofString(body)).build();
    try {
      return http.send(request, HttpResponse.BodyHandlers.ofString());
    } catch (InterruptedException interrupted) {
      throw new IOException(interrupted);
    }
  }

  @Override
  public void close() {}
}
