import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** A Flink of two workers in this JVM, with the catalog `lake`. */
class LocalFlink {
  static final String ORDER_COLUMNS = """
      order_id BIGINT, customer_id BIGINT, status STRING, country STRING, sku STRING, quantity INT,
      amount DOUBLE, express BOOLEAN, `session` STRING, note STRING, created_at TIMESTAMP_LTZ(6)""";

  static StreamTableEnvironment start(String catalogUrl, String checkpointInterval) {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "2");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("execution.checkpointing.interval", checkpointInterval);
    settings.setString("restart-strategy.type", "none");
    settings.setString("table.local-time-zone", "UTC");
    for (String key : new String[] {"jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host",
                                    "rest.bind-address", "rest.address"}) {
      settings.setString(key, "127.0.0.1");
    }
    var tables = StreamTableEnvironment.create(StreamExecutionEnvironment.createLocalEnvironment(settings));
    tables.executeSql("""
        CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = '%s',
          'io-impl' = 'org.apache.iceberg.hadoop.HadoopFileIO')""".formatted(catalogUrl));
    return tables;
  }
}
