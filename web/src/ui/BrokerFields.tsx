import { Input, Select } from "./Fields";

export const NO_BROKERS = {
  servers: "",
  protocol: "PLAINTEXT",
  mechanism: "SCRAM-SHA-512",
  username: "",
  password: "",
};
export type Brokers = typeof NO_BROKERS;

export const usesSasl = (brokers: Brokers) => brokers.protocol.startsWith("SASL");

export function BrokerFields({
  brokers,
  onChange,
}: {
  brokers: Brokers;
  onChange: (brokers: Brokers) => void;
}) {
  const bind = (key: keyof Brokers) => ({
    value: brokers[key],
    onChange: (value: string) => onChange({ ...brokers, [key]: value }),
  });
  return (
    <>
      <Input label="Brokers" placeholder="host:9092, host:9093" required {...bind("servers")} />
      <Select
        label="Security"
        options={["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"]}
        {...bind("protocol")}
      />
      {usesSasl(brokers) && (
        <>
          <Select
            label="Mechanism"
            options={["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"]}
            {...bind("mechanism")}
          />
          <Input label="User" required {...bind("username")} />
          <Input
            label="Password"
            type="password"
            autoComplete="new-password"
            required
            {...bind("password")}
          />
        </>
      )}
    </>
  );
}
