import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's own producer and consumer, driven by lines on standard input. Each command is answered by its output and a
 * line "ok". Any failure ends the program. A key or a value of "-" stands for null.
 *
 * <pre>
 * send PRODUCER TOPIC KEY=VALUE...   a producer is named by its codec, and by "+tx" after that if it has transactions
 * begin|commit|abort PRODUCER
 * consume TOPIC                      prints the committed records: partition, offset, time, key, value and headers
 * </pre>
 */
public class Peer {
  private static final String PATIENCE_MILLIS = "240000";

  private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
  private final PrintWriter out = new PrintWriter(System.out, false, UTF_8);
  private final String brokers;

  private Peer(String brokers) {
    this.brokers = brokers;
  }

  public static void main(String[] args) {
    try {
      new Peer(args[0]).serve();
    } catch (Exception failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(1);
  }

  private void serve() throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      var words = List.of(line.split(" "));
      switch (words.get(0)) {
        case "send" -> send(words.get(1), words.get(2), words.subList(3, words.size()));
        case "begin" -> producer(words.get(1)).beginTransaction();
        case "commit" -> producer(words.get(1)).commitTransaction();
        case "abort" -> producer(words.get(1)).abortTransaction();
        case "consume" -> consume(words.get(1));
        default -> throw new IllegalArgumentException(line);
      }
      out.println("ok");
      out.flush();
    }
  }

  private KafkaProducer<String, String> producer(String name) {
    return producers.computeIfAbsent(name, unused -> {
      var settings = new HashMap<String, Object>(Map.of(
          "bootstrap.servers", brokers, "compression.type", name.replace("+tx", ""),
          "max.block.ms", PATIENCE_MILLIS, "delivery.timeout.ms", PATIENCE_MILLIS));
      boolean transactional = name.endsWith("+tx");
      if (transactional) {
        settings.put("transactional.id", "peer-" + name);
        settings.put("transaction.timeout.ms", "900000");
      }
      var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
      if (transactional) {
        producer.initTransactions();
      }
      return producer;
    });
  }

  private void send(String name, String topic, List<String> pairs) throws Exception {
    var sent = pairs.stream().map(pair -> {
      String[] parts = pair.split("=", 2);
      var record = new ProducerRecord<>(topic, orNull(parts[0]), orNull(parts[1]));
      record.headers().add("producer", name.getBytes(UTF_8));
      return producer(name).send(record);
    }).toList();
    for (var outcome : sent) {
      outcome.get();
    }
  }

  private static String orNull(String text) {
    return text.equals("-") ? null : text;
  }

  private static String orDash(String text) {
    return text == null ? "-" : text;
  }

  private void consume(String topic) {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", brokers, "isolation.level", "read_committed", "auto.offset.reset", "earliest",
        "default.api.timeout.ms", PATIENCE_MILLIS, "fetch.max.wait.ms", "50");
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      var partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
      consumer.assign(partitions);
      var ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (var record : consumer.poll(Duration.ofMillis(50))) {
          var headers = new StringJoiner(",", "[", "]");
          record.headers().forEach(header -> headers.add(header.key() + ":" + new String(header.value(), UTF_8)));
          out.println(record.partition() + " " + record.offset() + " " + record.timestamp() + " "
              + orDash(record.key()) + " " + orDash(record.value()) + " " + headers);
        }
      }
    }
  }
}
