// Hadoop's own mini clusters and client, driven by one command a line. Each answer is a line that starts with "= ".
import java.io.*;
import java.nio.file.Files;
import java.util.*;
import java.util.stream.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.*;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

public class Hadoop {
  static final Map<String, MiniDFSCluster> clusters = new HashMap<>();
  static final Map<String, Integer> active = new HashMap<>();
  static final Configuration common = new HdfsConfiguration();

  public static void main(String[] none) throws Exception {
    common.setLong("dfs.blocksize", 1 << 20);
    common.setLong("dfs.heartbeat.interval", 1);
    common.setInt("dfs.datanode.scan.period.hours", -1);
    common.setBoolean("dfs.namenode.redundancy.considerLoad", false);
    var lines = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line; (line = lines.readLine()) != null; ) {
      try {
        System.out.println("= " + run(line.split("\t")));
      } catch (Throwable error) {
        error.printStackTrace();
        System.out.println("= FAILED " + error.toString().replace('\n', ' '));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  static Object run(String[] words) throws Exception {
    if (words[0].equals("kerberos")) return startKdc();
    if (words[0].equals("start")) return start(words);
    var cluster = clusters.get(words[1]);
    int index = active.get(words[1]);
    var files = cluster.getFileSystem(index);
    var path = new Path(words.length > 2 ? words[2] : "/");
    switch (words[0]) {
      case "read":
        try (var in = files.open(path)) {
          return Files.write(new File(words[3]).toPath(), in.readAllBytes());
        }
      case "write":
        files.mkdirs(path.getParent());
        try (var out = files.create(path)) {
          return Files.copy(new File(words[3]).toPath(), out);
        }
      case "list":
        return Arrays.stream(files.listStatus(path))
            .map(one -> String.join(" ", one.getPath().getName(), one.getOwner(), one.getPermission().toString(), "" + one.getReplication()))
            .collect(Collectors.joining(","));
      case "blocks":
        return DFSTestUtil.getAllBlocks(files, path).stream().map(one -> "" + one.getBlockSize()).collect(Collectors.joining(","));
      case "erasure-code":
        files.mkdirs(path);
        files.setPermission(path, new FsPermission("777"));
        files.enableErasureCodingPolicy("XOR-2-1-1024k");
        files.setErasureCodingPolicy(path, "XOR-2-1-1024k");
        return "";
      case "damage":
        var block = DFSTestUtil.getFirstBlock(files, path);
        for (var copy : Arrays.copyOf(cluster.getAllBlockFiles(block), Integer.parseInt(words[3]))) {
          try (var file = new RandomAccessFile(copy, "rw")) {
            file.seek(100_000);
            file.writeLong(0);
          }
        }
        return "";
      case "fail-over":
        cluster.transitionToStandby(index);
        cluster.transitionToActive(1 - index);
        return active.put(words[1], 1 - index);
      case "stop-datanode":
        return cluster.stopDataNode(0) != null;
      default:
        throw new IllegalArgumentException(words[0]);
    }
  }

  /** start NAME NAMENODES DATANODES [KEY=VALUE...] gives the NameNodes' ports. The last is the active one. */
  static String start(String[] words) throws Exception {
    var settings = new HdfsConfiguration(common);
    for (var pair : Arrays.copyOfRange(words, 4, words.length)) settings.set(pair.split("=")[0], pair.split("=")[1]);
    int count = Integer.parseInt(words[2]);
    var builder = new MiniDFSCluster.Builder(settings, new File(words[1]).getAbsoluteFile()).numDataNodes(Integer.parseInt(words[3]));
    var cluster = (count > 1 ? builder.nnTopology(MiniDFSNNTopology.simpleHATopology()) : builder).build();
    if (count > 1) cluster.transitionToActive(1);
    cluster.waitActive();
    cluster.getFileSystem(count - 1).setPermission(new Path("/"), new FsPermission("777"));
    clusters.put(words[1], cluster);
    active.put(words[1], count - 1);
    return IntStream.range(0, count).mapToObj(one -> "" + cluster.getNameNodePort(one)).collect(Collectors.joining(","));
  }

  /** Gives the KDC's port. The clusters that follow need Kerberos, and alice.keytab is a user's. */
  static int startKdc() throws Exception {
    var kdc = new MiniKdc(MiniKdc.createConf(), new File(".").getAbsoluteFile());
    kdc.start();
    var keytab = new File("service.keytab").getAbsoluteFile();
    kdc.createPrincipal(keytab, "nn/localhost", "HTTP/localhost");
    kdc.createPrincipal(new File("alice.keytab"), "alice");
    common.set("hadoop.security.authentication", "kerberos");
    for (var role : List.of("namenode", "datanode")) {
      common.set("dfs." + role + ".kerberos.principal", "nn/localhost@EXAMPLE.COM");
      common.set("dfs." + role + ".keytab.file", keytab.getPath());
    }
    common.set("dfs.web.authentication.kerberos.principal", "HTTP/localhost@EXAMPLE.COM");
    common.setBoolean("dfs.block.access.token.enable", true);
    common.setBoolean("ignore.secure.ports.for.testing", true);
    UserGroupInformation.setConfiguration(common);
    return kdc.getPort();
  }
}
