import org.apache.spark.sql.SparkSession;

/** Arguments: brokers, topic, catalog URL, table. */
public class SparkOrders {
  public static void main(String[] arguments) throws Exception {
    SparkSession spark = SparkSession.builder().master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.log.level", "WARN")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.lake.type", "rest")
        .config("spark.sql.catalog.lake.uri", arguments[2])
        .config("spark.sql.catalog.lake.io-impl", "org.apache.iceberg.hadoop.HadoopFileIO")
        .getOrCreate();
    // A timed trigger would leave it idle. This many offsets take it about as long as the others' interval.
    spark.readStream().format("kafka")
        .option("kafka.bootstrap.servers", arguments[0])
        .option("subscribe", arguments[1])
        .option("startingOffsets", "earliest")
        .option("maxOffsetsPerTrigger", 2_000_000)
        .option("kafka.max.poll.records", 5000)
        .load()
        // Without inline, the filter would parse each message a second time.
        .selectExpr("""
            inline(array(from_json(CAST(value AS STRING), 'order_id BIGINT, customer_id BIGINT, status STRING,
              country STRING, sku STRING, quantity INT, amount DOUBLE, express BOOLEAN, session STRING,
              note STRING, created_at TIMESTAMP')))""")
        .where("status = 'paid' AND amount > 0")
        .selectExpr("*", "amount * 1.10 AS amount_with_tax")
        .writeStream().format("iceberg").option("checkpointLocation", "checkpoint")
        .toTable("lake." + arguments[3])
        .awaitTermination();
  }
}
