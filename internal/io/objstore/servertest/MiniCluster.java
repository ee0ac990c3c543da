import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;

/**
 * Runs HDFS on loopback, in the working folder: an active NameNode, a standby and a DataNode.
 * It writes hdfs-site.xml once it is ready, and ends with its standard input.
 * For each line of that, the NameNodes change roles, and then the file that the line names is created.
 */
public class MiniCluster {
  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    // Small pages and blocks make small tests cross their ends.
    settings.setInt("dfs.ls.limit", 10);
    settings.setInt("dfs.blocksize", 3 << 20);
    settings.setInt("dfs.ha.tail-edits.period", 1);
    settings.setBoolean("dfs.namenode.edits.noeditlogchannelflush", true);
    settings.set("dfs.datanode.hostname", "127.0.0.1");
    MiniDFSNNTopology topology = new MiniDFSNNTopology().addNameservice(new MiniDFSNNTopology.NSConf("bucket")
        .addNN(new MiniDFSNNTopology.NNConf("first")).addNN(new MiniDFSNNTopology.NNConf("second")));
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings, new File("data")).nnTopology(topology).build();
    cluster.waitActive();
    int active = 1;
    cluster.transitionToActive(active);

    Configuration site = new Configuration(false);
    site.set("dfs.ha.namenodes.bucket", "first,second");
    site.set("dfs.namenode.http-address.bucket.first", "127.0.0.1:" + cluster.getNameNode(0).getHttpAddress().getPort());
    site.set("dfs.namenode.http-address.bucket.second", "127.0.0.1:" + cluster.getNameNode(1).getHttpAddress().getPort());
    try (OutputStream file = Files.newOutputStream(Path.of("site"))) {
      site.writeXml(file);
    }
    Files.move(Path.of("site"), Path.of("hdfs-site.xml"));

    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
    for (String done = commands.readLine(); done != null; done = commands.readLine()) {
      cluster.transitionToStandby(active);
      active = 1 - active;
      cluster.transitionToActive(active);
      Files.createFile(Path.of(done));
    }
    Runtime.getRuntime().halt(0);
  }
}
