/** Arguments: brokers, topic, catalog URL, table, checkpoint interval, epoch milliseconds to read from. */
public class FlinkChanges {
  public static void main(String[] arguments) throws Exception {
    var tables = LocalFlink.start(arguments[2], arguments[4]);
    tables.getConfig().set("table.exec.sink.upsert-materialize", "NONE");
    tables.executeSql("""
        CREATE TEMPORARY TABLE orders (%s, PRIMARY KEY (order_id) NOT ENFORCED)
        WITH ('connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = '%s',
          'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '%s',
          'properties.max.poll.records' = '5000', 'format' = 'debezium-json',
          'debezium-json.timestamp-format.standard' = 'ISO-8601')"""
        .formatted(LocalFlink.ORDER_COLUMNS, arguments[0], arguments[1], arguments[5]));
    tables.executeSql("INSERT INTO lake.%s SELECT * FROM orders".formatted(arguments[3])).await();
  }
}
