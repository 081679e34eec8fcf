import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** Arguments: brokers, topic, catalog URL, table. */
public class FlinkOrders {
  public static void main(String[] arguments) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "2");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("execution.checkpointing.interval", "10s");
    settings.setString("restart-strategy.type", "none");
    settings.setString("table.local-time-zone", "UTC");
    for (String key : new String[] {"jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host",
                                    "rest.bind-address", "rest.address"}) {
      settings.setString(key, "127.0.0.1");
    }
    var tables = StreamTableEnvironment.create(StreamExecutionEnvironment.createLocalEnvironment(settings));
    tables.executeSql("""
        CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = '%s',
          'io-impl' = 'org.apache.iceberg.hadoop.HadoopFileIO')""".formatted(arguments[2]));
    tables.executeSql("""
        CREATE TEMPORARY TABLE orders (order_id BIGINT, customer_id BIGINT, status STRING, country STRING,
          sku STRING, quantity INT, amount DOUBLE, express BOOLEAN, `session` STRING, note STRING,
          created_at TIMESTAMP_LTZ(6))
        WITH ('connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = '%s',
          'scan.startup.mode' = 'earliest-offset', 'properties.max.poll.records' = '5000', 'format' = 'json',
          'json.timestamp-format.standard' = 'ISO-8601')""".formatted(arguments[0], arguments[1]));
    tables.executeSql("""
        INSERT INTO lake.%s SELECT *, amount * 1.10 FROM orders WHERE status = 'paid' AND amount > 0"""
        .formatted(arguments[3])).await();
  }
}
