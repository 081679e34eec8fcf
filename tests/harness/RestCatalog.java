import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Iceberg's reference REST catalog on loopback. Each argument is "port,key=value,..." for one catalog. */
public class RestCatalog {
  public static void main(String[] arguments) throws Exception {
    for (String argument : arguments) {
      String[] parts = argument.split(",");
      Map<String, String> settings = new HashMap<>();
      for (int i = 1; i < parts.length; i++) {
        settings.put(parts[i].split("=", 2)[0], parts[i].split("=", 2)[1]);
      }
      JdbcCatalog catalog = new JdbcCatalog();
      catalog.setConf(new Configuration());
      catalog.initialize("rest", settings);
      ServletContextHandler handler = new ServletContextHandler();
      handler.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
      Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(parts[0])));
      server.setHandler(handler);
      server.start();
    }
  }
}
