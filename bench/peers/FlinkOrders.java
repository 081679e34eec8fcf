/** Arguments: brokers, topic, catalog URL, table. */
public class FlinkOrders {
  public static void main(String[] arguments) throws Exception {
    var tables = LocalFlink.start(arguments[2], "10s");
    tables.executeSql("""
        CREATE TEMPORARY TABLE orders (%s)
        WITH ('connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = '%s',
          'scan.startup.mode' = 'earliest-offset', 'properties.max.poll.records' = '5000', 'format' = 'json',
          'json.timestamp-format.standard' = 'ISO-8601')"""
        .formatted(LocalFlink.ORDER_COLUMNS, arguments[0], arguments[1]));
    tables.executeSql("""
        INSERT INTO lake.%s SELECT *, amount * 1.10 FROM orders WHERE status = 'paid' AND amount > 0"""
        .formatted(arguments[3])).await();
  }
}
