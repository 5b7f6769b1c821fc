package sbtmcp;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLDecoder;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;

/**
 * Evaluates the one request that comes on stdin. It calls the REPL by reflection, which serves Scala 2.12, 2.13 and 3,
 * and spares the prompts and line editing of its terminal front end.
 */
public final class Evaluate {
  private static final String LAST_VALUE = "sbtMcpLastValue";
  private static final String WARM_UP = "List(1, 2).map(n => s\"$n\").zipWithIndex.toMap";
  private static final int WARM_UP_ROUNDS = 4;

  private interface Repl {
    boolean run(String code) throws ReflectiveOperationException;
  }

  private Evaluate() {}

  /**
   * The request is a line of URL-encoded fields: the marker that starts each signal, the compiler's options, the
   * build's initial commands, and then the statements.
   */
  public static void main(String[] arguments) throws Exception {
    FutureTask<String> request = new FutureTask<>(new BufferedReader(new InputStreamReader(System.in))::readLine);
    new Thread(request).start();
    PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, "UTF-8");
    System.setIn(new ByteArrayInputStream(new byte[0]));
    System.setOut(out);
    System.setErr(out);
    Thread.sleep(20);
    for (int round = 0; round < WARM_UP_ROUNDS && !request.isDone(); round++) {
      repl(out, "-classpath", System.getProperty("java.class.path")).run(WARM_UP);
    }

    String[] fields = request.get().split(" ", -1);
    for (int index = 0; index < fields.length; index++) {
      fields[index] = URLDecoder.decode(fields[index], "UTF-8");
    }
    out.println(fields[0] + "setup");
    Repl repl = repl(out, fields[1].split("\0"));
    boolean succeeded = fields[2].trim().isEmpty() || repl.run(fields[2]);
    for (int index = 3; index < fields.length && succeeded; index++) {
      out.println(fields[0] + (index - 3));
      succeeded = repl.run(fields[index]);
    }
    out.println(fields[0] + (succeeded ? "succeeded" : "failed"));
  }

  /** The last option is the classpath. */
  private static Repl repl(PrintStream out, String... options) throws IOException, ReflectiveOperationException {
    return has("dotty.tools.repl.ReplDriver") ? scala3(options, out) : scala2(options);
  }

  private static Repl scala2(String[] options) throws ReflectiveOperationException {
    Object settings = create("scala.tools.nsc.Settings");
    Class<?> converters = Class.forName("scala.collection.JavaConverters");
    Object buffer = method(converters, "asScalaBuffer", 1).invoke(null, Arrays.asList(options));
    call(settings, "processArguments", call(buffer, "toList"), true);
    String reporter = "scala.tools.nsc.interpreter.shell.ReplReporterImpl";
    Object repl = has(reporter)
        ? create("scala.tools.nsc.interpreter.IMain", settings, create(reporter, settings))
        : create("scala.tools.nsc.interpreter.IMain", settings);
    return code -> {
      String result = call(repl, "interpret", code).toString();
      if (result.equals("Incomplete")) {
        System.out.println("error: the code is incomplete");
      }
      return result.equals("Success");
    };
  }

  /** This REPL tells no outcome. But it shows a last value of ours only if all before it ran and could be shown. */
  private static Repl scala3(String[] options, PrintStream out) throws IOException, ReflectiveOperationException {
    Class<?> driver = Class.forName("dotty.tools.repl.ReplDriver");
    Constructor<?> constructor = Arrays.stream(driver.getConstructors()).findFirst().get();
    Object[] parameters = new Object[constructor.getParameterCount()];
    List<String> all = new ArrayList<>(Arrays.asList(options));
    all.add("-color:never");
    // This rewrites each class that is loaded, only so that Ctrl-C can stop it.
    if (has("dotty.tools.repl.ReplBytecodeInstrumentation")) {
      all.add("-Xrepl-interrupt-instrumentation:false");
    }
    parameters[0] = all.toArray(new String[0]);
    boolean[] hasSucceeded = {false};
    parameters[1] = new PrintStream(out, true, "UTF-8") {
      @Override
      public void println(Object line) {
        if (String.valueOf(line).startsWith("val " + LAST_VALUE)) {
          hasSucceeded[0] = true;
        } else {
          super.println(line);
        }
      }
    };
    parameters[2] = create("scala.Some", loader(options[options.length - 1]));
    for (int index = 3; index < parameters.length; index++) {
      parameters[index] = driver.getMethod("$lessinit$greater$default$" + (index + 1)).invoke(null);
    }
    Object repl = constructor.newInstance(parameters);
    Object[] state = {call(repl, "initialState")};
    return code -> {
      hasSucceeded[0] = false;
      state[0] = call(repl, "run", code + "\nval " + LAST_VALUE + " = 0", state[0]);
      return hasSucceeded[0];
    };
  }

  /** Scala's library is shared with the compiler, since loading it for each request takes long. Nothing else is. */
  private static ClassLoader loader(String classpath) throws IOException {
    List<URL> urls = new ArrayList<>();
    for (String entry : classpath.split(":")) {
      urls.add(Paths.get(entry).toUri().toURL());
    }
    ClassLoader compiler = ClassLoader.getSystemClassLoader();
    return new URLClassLoader(urls.toArray(new URL[0]), compiler.getParent()) {
      @Override
      protected Class<?> findClass(String name) throws ClassNotFoundException {
        return name.startsWith("scala.") && has(name) ? compiler.loadClass(name) : super.findClass(name);
      }
    };
  }

  private static boolean has(String name) {
    return ClassLoader.getSystemResource(name.replace('.', '/') + ".class") != null;
  }

  private static Object create(String name, Object... parameters) throws ReflectiveOperationException {
    for (Constructor<?> constructor : Class.forName(name).getConstructors()) {
      Class<?>[] types = constructor.getParameterTypes();
      int last = types.length - 1;
      if (types.length == parameters.length && (last < 0 || types[last].isInstance(parameters[last]))) {
        return constructor.newInstance(parameters);
      }
    }
    throw new NoSuchMethodException(name);
  }

  private static Object call(Object target, String name, Object... parameters) throws ReflectiveOperationException {
    return method(target.getClass(), name, parameters.length).invoke(target, parameters);
  }

  private static Method method(Class<?> owner, String name, int count) throws NoSuchMethodException {
    return Arrays.stream(owner.getMethods())
        .filter(method -> method.getName().equals(name) && method.getParameterCount() == count)
        .findFirst()
        .orElseThrow(() -> new NoSuchMethodException(name));
  }
}
