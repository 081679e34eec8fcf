import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** The benchmark's query, for Kafka Connect, which has no SQL. */
public class ConnectOrders implements Transformation<SinkRecord> {
  @Override
  @SuppressWarnings("unchecked")
  public SinkRecord apply(SinkRecord record) {
    Map<String, Object> order = (Map<String, Object>) record.value();
    double amount = ((Number) order.get("amount")).doubleValue();
    if (!"paid".equals(order.get("status")) || amount <= 0) {
      return null;
    }
    order.put("amount_with_tax", amount * 1.10);
    return record;
  }

  @Override
  public ConfigDef config() {
    return new ConfigDef();
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
