/** Arguments: catalog URL, the statement that creates the source, the INSERT. */
public class FlinkSql {
  public static void main(String[] arguments) throws Exception {
    var tables = LocalFlink.start(arguments[0], "10s");
    tables.executeSql(arguments[1]);
    tables.executeSql(arguments[2]).await();
  }
}
