import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.util.Set;
import javax.annotation.processing.*;
import javax.lang.model.SourceVersion;
import javax.lang.model.element.*;

/** Generates a class for each one that is deprecated. */
@SupportedAnnotationTypes("java.lang.Deprecated")
public class Twins extends AbstractProcessor {
  @Override
  public SourceVersion getSupportedSourceVersion() {
    return SourceVersion.latestSupported();
  }

  @Override
  public boolean process(Set<? extends TypeElement> annotations, RoundEnvironment round) {
    for (Element original : round.getElementsAnnotatedWith(Deprecated.class)) {
      String name = original.getSimpleName() + "Twin";
      try (Writer source = processingEnv.getFiler().createSourceFile(name).openWriter()) {
        source.write("class " + name + " {}");
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
    return false;
  }
}
